// Upstream's inlined C++ and Tenon read, change and free each other's containers.
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/dict.h>
#include <tvm/ffi/container/list.h>
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/container/shape.h>
#include <tvm/ffi/function.h>

#include <map>
#include <random>

#include "check.h"

namespace ffi = tvm::ffi;
using ffi::Any;
using AnyDict = ffi::Dict<Any, Any>;
using AnyMap = ffi::Map<Any, Any>;

template <class... Args> static Any tenon(const char *name, const Args &...args) {
  return ffi::Function::GetGlobalRequired(name)(args...);
}

// Keys of each kind whose hash is part of the ABI.
static Any key_of(int number) {
  switch (number % 5) {
    case 0: return number;
    case 1: return ffi::String(std::to_string(number));
    case 2: return ffi::String("a key \xff that spans words " + std::to_string(number));
    case 3: return ffi::Bytes("bytes on the heap " + std::to_string(number));
    default: return number + 0.5;
  }
}

static void sole_owner_changes_our_array_in_place() {
  auto array = tenon("ffi.Array", 0, "a string on the heap", 2).cast<ffi::Array<Any>>();
  const void *address = array.get();
  array.Set(0, "another string on the heap");
  array.pop_back();
  CHECK(array.get() == address && tenon("ffi.ArraySize", array).cast<int>() == 2);
  for (int i = 0; i < 50; ++i) array.push_back(i);
  CHECK(tenon("ffi.ArrayGetItem", array, 1).cast<std::string>() == "a string on the heap");
  CHECK(tenon("ffi.ArrayGetItem", array, 51).cast<int>() == 49);
}

static void shapes_cross_both_ways() {
  auto ours = tenon("ffi.Shape", 2, 3, 4).cast<ffi::Shape>();
  CHECK(ours.size() == 3 && ours.Product() == 24);
  ffi::Shape theirs{5, 6};
  TVMFFIAny item;
  CHECK_OK(TenonArrayGet(const_cast<ffi::ShapeObj *>(theirs.get()), 1, &item));
  CHECK(item.v_int64 == 6);
}

static void both_sides_grow_one_list(ffi::List<Any> list) {
  for (int i = 0; i < 200; ++i) {
    if (i / 7 % 2) list.push_back(key_of(i));
    else tenon("ffi.ListAppend", list, key_of(i));
  }
  for (int i = 0; i < 200; ++i) {
    CHECK(ffi::AnyEqual()(list[i], key_of(i)));
    CHECK(ffi::AnyEqual()(tenon("ffi.ListGetItem", list, i), key_of(i)));
  }
}

static void both_sides_edit_one_list(ffi::List<Any> list) {
  std::vector<int> model;
  std::mt19937 random(1);
  for (int step = 0; step < scaled(3000, 200); ++step) {
    bool by_tenon = random() % 2;
    int edit = random() % 200, at = random() % (model.size() + 1);
    if (edit == 0) {
      model.clear();
      by_tenon ? void(tenon("ffi.ListClear", list)) : list.clear();
    } else if (edit < 100 || at == int(model.size())) {
      model.insert(model.begin() + at, step);
      by_tenon ? void(tenon("ffi.ListInsert", list, at, key_of(step)))
               : list.insert(list.begin() + at, key_of(step));
    } else if (edit < 160) {
      model.erase(model.begin() + at);
      by_tenon ? void(tenon("ffi.ListErase", list, at)) : list.erase(list.begin() + at);
    } else {
      model[at] = step;
      by_tenon ? void(tenon("ffi.ListSetItem", list, at, key_of(step)))
               : list.Set(at, key_of(step));
    }
    CHECK(list.size() == model.size());
    for (size_t i = step % 8; i < model.size(); i += 8) {
      CHECK(ffi::AnyEqual()(list[i], key_of(model[i])));
    }
  }
}

static void our_map_is_searched_and_grown(int size) {
  std::vector<Any> entries;
  for (int i = 0; i < size; ++i) entries.insert(entries.end(), {key_of(i), i});
  std::vector<ffi::AnyView> views(entries.begin(), entries.end());
  Any made;
  ffi::Function::GetGlobalRequired("ffi.Map").CallPacked(views.data(), 2 * size, &made);
  auto map = std::move(made).cast<AnyMap>();

  int next = 0;
  for (const auto &entry : map) CHECK(entry.second.cast<int>() == next++);
  CHECK(next == size && !map.count(key_of(size)));
  for (int i = 0; i < size; ++i) CHECK(map[key_of(i)].cast<int>() == i);
  for (int i = size; i < 2 * size + 5; ++i) map.Set(key_of(i), i);
  map.erase(key_of(0));
  CHECK(tenon("ffi.MapCount", map, key_of(0)).cast<int>() == 0);
  for (int i = 1; i < 2 * size + 5; ++i) {
    CHECK(tenon("ffi.MapGetItem", map, key_of(i)).cast<int>() == i);
  }
}

// `shared` is changed by either side at random. `plain` says what it should hold, and `model`,
// which the inlined code alone changes, in what order.
static void both_sides_edit_one_dict(AnyDict shared, int key_range) {
  AnyDict model;
  std::map<int, int> plain;
  std::mt19937 random(key_range);
  for (int step = 0; step < scaled(3000, 200); ++step) {
    int number = random() % key_range;
    Any key = key_of(number), value = key_of(step);
    bool by_tenon = random() % 2;
    if (random() % 3) {
      plain[number] = step;
      model.Set(key, value);
      by_tenon ? void(tenon("ffi.DictSetItem", shared, key, value)) : shared.Set(key, value);
    } else if (plain.erase(number)) {
      model.erase(key);
      by_tenon ? void(tenon("ffi.DictErase", shared, key)) : shared.erase(key);
    }
    CHECK(shared.size() == plain.size() && shared.count(key) == plain.count(number));
    CHECK(tenon("ffi.DictCount", shared, key).cast<size_t>() == model.count(key));
  }
  for (auto [key, value] : plain) CHECK(ffi::AnyEqual()(shared[key_of(key)], key_of(value)));
  auto entry = shared.begin();
  for (const auto &[key, value] : model) {
    CHECK(ffi::AnyEqual()((*entry++).first, key) && ffi::AnyEqual()(shared[key], value));
    CHECK(ffi::AnyEqual()(tenon("ffi.DictGetItem", shared, key), value));
  }
}

static void each_side_may_hold_the_last_reference() {
  Any ours = tenon("ffi.Array", ffi::Array<Any>{tenon("ffi.Map", 1, AnyMap{{2, key_of(2)}})});
  ffi::WeakObjectPtr<ffi::Object> weak(ours.cast<ffi::ObjectPtr<ffi::Object>>());
  CHECK(weak.lock() != nullptr);
  ours = nullptr;
  CHECK(weak.expired() && weak.lock() == nullptr);
}

int main() {
  sole_owner_changes_our_array_in_place();
  shapes_cross_both_ways();
  both_sides_grow_one_list(ffi::List<Any>());
  both_sides_grow_one_list(tenon("ffi.List").cast<ffi::List<Any>>());
  both_sides_edit_one_list(ffi::List<Any>());
  both_sides_edit_one_list(tenon("ffi.List").cast<ffi::List<Any>>());
  for (int size = 0; size <= 300; size += size < 18 ? 1 : scaled(3, 141)) {
    our_map_is_searched_and_grown(size);
  }
  for (int key_range : {3, 5, 12, 100, 1000}) {
    both_sides_edit_one_dict(AnyDict(), key_range);
    both_sides_edit_one_dict(tenon("ffi.Dict").cast<AnyDict>(), key_range);
  }
  each_side_may_hold_the_last_reference();
  return 0;
}
