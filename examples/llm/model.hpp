// One rank's share of a Llama-style model, with a decode step captured as one graph.
//
// As in Megatron-LM, a block's first matrix is split by rows and its second by columns, so a block
// ends in one all-reduce. The vocabulary is split too. A single rank's share is everything.
#include <tenon/tenon.hpp>

using tenon::Tensor;

struct Ranks {
  int64_t own = 0;
  int64_t count = 1;
  tenon::Function all_reduce;  // Null for a single rank.
};

class Model {
 public:
  // `context` is the most tokens that it will see.
  Model(const tenon::Map &config, const tenon::Weights &weights, tenon::Module kernels, Ranks ranks,
        int64_t context)
      : kernels_(std::move(kernels)), ranks_(std::move(ranks)) {
    eps_ = config["rms_norm_eps"].as<double>();
    theta_ = config["rope_theta"].as<double>();
    width_ = config["hidden_size"].as<int64_t>();
    head_size_ = width_ / config["num_attention_heads"].as<int64_t>();
    groups_ = share_of(config["num_key_value_heads"].as<int64_t>(), "key-value heads");
    heads_ = share_of(config["num_attention_heads"].as<int64_t>(), "heads");
    read_weights(weights, config["num_hidden_layers"].as<int64_t>());

    // One allocation holds every layer's keys and values.
    cache_ = floats({int64_t(layers_.size()), 2, context, groups_, head_size_});
    stream_.fill(cache_, 0.0f);
    tenon::Capture capture(stream_);
    record_step();
    step_ = capture.end();
  }

  // Takes the next token, and gives the likeliest one to follow it.
  int32_t step(int32_t token) {
    stream_.fill(token_, token);
    stream_.fill(position_, steps_++);
    step_.launch(stream_);
    stream_.synchronize();
    return *next_token_.data<int32_t>();
  }

 private:
  struct Layer {
    Tensor attention_norm, qkv, attention_out;
    Tensor mlp_norm, gate_up, down;
  };

  int64_t share_of(int64_t total, const std::string &what) const {
    if (total % ranks_.count == 0) return total / ranks_.count;
    throw tenon::Error("ValueError", std::to_string(ranks_.count) + " ranks cannot share " +
                                         std::to_string(total) + " " + what + " equally");
  }

  // This rank's rows (axis 0) or columns (axis 1) of a matrix.
  tenon::Slice shard(const tenon::Weights &weights, const std::string &name, int axis) const {
    int64_t size = share_of(weights.shape(name).at(axis), "slices of " + name);
    return {axis, ranks_.own * size, (ranks_.own + 1) * size};
  }

  // This rank's rows of several matrices, read straight into one, so that one product serves all.
  Tensor read_fused(const tenon::Weights &weights, const std::vector<std::string> &names) const {
    int64_t rows = 0;
    for (const std::string &name : names) rows += weights.shape(name).at(0) / ranks_.count;
    Tensor fused = Tensor::empty({rows, width_}, weights.dtype(names[0]));
    int64_t start = 0;
    for (const std::string &name : names) {
      tenon::Slice own = shard(weights, name, 0);
      int64_t stop = start + own.stop - own.start;
      weights.read_into(name, {own}, fused.slice(0, start, stop));
      start = stop;
    }
    return fused;
  }

  void read_weights(const tenon::Weights &weights, int64_t layers) {
    auto read_shard = [&](const std::string &name, int axis) {
      return weights.read(name, {shard(weights, name, axis)});
    };
    embedding_ = read_shard("model.embed_tokens.weight", 0);
    final_norm_ = weights.read("model.norm.weight");
    for (int64_t at = 0; at < layers; ++at) {
      auto name = [&](const char *part) {
        return "model.layers." + std::to_string(at) + "." + part + ".weight";
      };
      Layer &layer = layers_.emplace_back();
      layer.attention_norm = weights.read(name("input_layernorm"));
      layer.qkv = read_fused(
          weights, {name("self_attn.q_proj"), name("self_attn.k_proj"), name("self_attn.v_proj")});
      layer.attention_out = read_shard(name("self_attn.o_proj"), 1);
      layer.mlp_norm = weights.read(name("post_attention_layernorm"));
      layer.gate_up = read_fused(weights, {name("mlp.gate_proj"), name("mlp.up_proj")});
      layer.down = read_shard(name("mlp.down_proj"), 1);
    }
  }

  // The graph keeps what a capture allocates, and reuses the memory of what is dropped.
  Tensor floats(const std::vector<int64_t> &shape) const {
    return stream_.empty(shape, tenon::dtype_of<float>());
  }

  template <class... Args> void call(const char *kernel, const Args &...args) const {
    stream_.call(kernels_[kernel], args...);
  }

  void sum_over_ranks(const Tensor &x) const {
    if (ranks_.all_reduce) stream_.call(ranks_.all_reduce, x);
  }

  Tensor normalized(const Tensor &x, const Tensor &weight) const {
    Tensor y = floats({width_});
    call("rms_norm", x, weight, eps_, y);
    return y;
  }

  Tensor product(const Tensor &matrix, const Tensor &x) const {
    Tensor y = floats({matrix->shape[0]});
    call("matvec", matrix, x, y);
    return y;
  }

  Tensor attention(const Layer &layer, const Tensor &cache, const Tensor &x) const {
    // The rows are the query heads, then the keys, then the values.
    Tensor qkv = product(layer.qkv, x).reshape({-1, head_size_});
    Tensor q = qkv.slice(0, 0, heads_).reshape({groups_, -1, head_size_});
    Tensor keys = cache.select(0, 0);
    Tensor values = cache.select(0, 1);
    call("rope", qkv.slice(0, 0, heads_ + groups_), position_, theta_);
    call("store", qkv.slice(0, heads_, heads_ + groups_), position_, keys);
    call("store", qkv.slice(0, heads_ + groups_, heads_ + 2 * groups_), position_, values);
    Tensor mixed = floats({groups_, heads_ / groups_, head_size_});
    call("attend", q, keys, values, position_, floats({keys->shape[0]}), mixed);
    return product(layer.attention_out, mixed.reshape({-1}));
  }

  Tensor mlp(const Layer &layer, const Tensor &x) const {
    Tensor gate_up = product(layer.gate_up, x).reshape({2, -1});
    Tensor hidden = floats({gate_up->shape[1]});
    call("swiglu", gate_up.select(0, 0), gate_up.select(0, 1), hidden);
    return product(layer.down, hidden);
  }

  void record_step() const {
    int64_t words = embedding_->shape[0];
    Tensor x = floats({width_});
    call("embed", embedding_, ranks_.own * words, token_, x);
    sum_over_ranks(x);

    auto add_to_x = [&](const Tensor &partial) {
      sum_over_ranks(partial);
      call("add", partial, x);
    };
    for (size_t at = 0; at < layers_.size(); ++at) {
      const Layer &layer = layers_[at];
      add_to_x(attention(layer, cache_.select(0, at), normalized(x, layer.attention_norm)));
      add_to_x(mlp(layer, normalized(x, layer.mlp_norm)));
    }

    // The output matrix is the embedding. Each rank scores its own words, and the sum gathers them.
    Tensor logits = floats({ranks_.count, words});
    stream_.fill(logits, 0.0f);
    call("matvec", embedding_, normalized(x, final_norm_), logits.select(0, ranks_.own));
    sum_over_ranks(logits.reshape({-1}));
    call("argmax", logits.reshape({-1}), next_token_);
  }

  tenon::Module kernels_;
  Ranks ranks_;
  double eps_, theta_;
  int64_t width_, head_size_;
  int64_t heads_, groups_;  // This rank's query heads, and key-value heads.
  Tensor embedding_, final_norm_, cache_;
  std::vector<Layer> layers_;

  tenon::Stream stream_ = tenon::Stream::create({kDLCPU, 0});
  tenon::Graph step_;
  int32_t steps_ = 0;
  // What goes into the graph, and what comes out.
  Tensor token_ = stream_.empty({}, tenon::dtype_of<int32_t>());
  Tensor position_ = stream_.empty({}, tenon::dtype_of<int32_t>());
  Tensor next_token_ = stream_.empty({}, tenon::dtype_of<int32_t>());
};
