// Arrays and maps. Part of tenon.hpp.
#ifndef TENON_CONTAINERS_HPP_
#define TENON_CONTAINERS_HPP_

#include <iterator>
#include <vector>

#include "values.hpp"

namespace tenon {

namespace detail {

// An iterator over positions, whose item is `read(position)`.
template <class Read> class Iterator {
 public:
  using iterator_category = std::input_iterator_tag;
  using value_type = std::invoke_result_t<const Read &, int64_t>;
  using difference_type = int64_t;
  using pointer = void;
  using reference = value_type;

  Iterator(Read read, int64_t position) : read_(std::move(read)), position_(position) {}
  value_type operator*() const { return read_(position_); }
  Iterator &operator++() {
    ++position_;
    return *this;
  }
  Iterator operator++(int) { return Iterator(read_, position_++); }
  bool operator==(const Iterator &other) const { return position_ == other.position_; }
  bool operator!=(const Iterator &other) const { return position_ != other.position_; }

 private:
  Read read_;
  int64_t position_;
};

inline int64_t container_size(TVMFFIObjectHandle container) {
  int64_t size = 0;
  check(TenonContainerSize(container, &size));
  return size;
}

inline std::vector<TVMFFIAny> views_of(const std::vector<Any> &values) {
  std::vector<TVMFFIAny> views;
  views.reserve(values.size());
  for (const Any &value : values) views.push_back(value.raw());
  return views;
}

}  // namespace detail

// An immutable sequence of values. This class also reads a List or a Shape.
class Array : public Object {
  struct ReadItem {
    const Array *array;

    Any operator()(int64_t position) const { return (*array)[position]; }
  };

 public:
  // The type index of an Array.
  static constexpr int32_t kTypeIndex = kTVMFFIArray;
  using Object::Object;

  // Makes an array of copies of `items`: `Array::of({1, "two", 3.0})`.
  static Array of(const std::vector<Any> &items) {
    std::vector<TVMFFIAny> views = detail::views_of(items);
    Array array;
    check(TenonArrayCreate(views.data(), static_cast<int64_t>(views.size()), &array.handle_));
    return array;
  }
  // The number of items.
  int64_t size() const { return detail::container_size(handle_); }
  // A copy of one item. Throws IndexError.
  Any operator[](int64_t index) const {
    Any item;
    check(TenonArrayGet(handle_, index, item.out()));
    return item;
  }
  // The start of the items, each of which is an `Any`. The iterator borrows this handle.
  detail::Iterator<ReadItem> begin() const { return {ReadItem{this}, 0}; }
  // The end of the items.
  detail::Iterator<ReadItem> end() const { return {ReadItem{this}, size()}; }
};

// An immutable map from values to values. This class also reads a Dict.
class Map : public Object {
  struct ReadEntry {
    const Map *map;
    Array keys;

    std::pair<Any, Any> operator()(int64_t position) const {
      Any key = keys[position];
      Any value = (*map)[key];
      return {std::move(key), std::move(value)};
    }
  };

 public:
  // The type index of a Map.
  static constexpr int32_t kTypeIndex = kTVMFFIMap;
  using Object::Object;

  // Makes a map of copies of `entries`: `Map::of({{"a", 1}, {"b", 2}})`.
  static Map of(const std::vector<std::pair<Any, Any>> &entries) {
    std::vector<TVMFFIAny> keys;
    std::vector<TVMFFIAny> values;
    for (const auto &[key, value] : entries) {
      keys.push_back(key.raw());
      values.push_back(value.raw());
    }
    Map map;
    auto count = static_cast<int64_t>(keys.size());
    check(TenonMapCreate(keys.data(), values.data(), count, &map.handle_));
    return map;
  }
  // The number of entries.
  int64_t size() const { return detail::container_size(handle_); }
  // The keys, in the order of iteration.
  Array keys() const {
    TVMFFIObjectHandle array = nullptr;
    check(TenonMapKeys(handle_, &array));
    return Array(array);
  }
  // A copy of a key's value. Throws KeyError.
  Any operator[](const Any &key) const {
    Any value;
    check(TenonMapGet(handle_, &key.raw(), value.out()));
    return value;
  }
  // The start of the entries, each a pair of a key and its value. The iterator borrows this handle.
  detail::Iterator<ReadEntry> begin() const { return {ReadEntry{this, keys()}, 0}; }
  // The end of the entries.
  detail::Iterator<ReadEntry> end() const { return {ReadEntry{this, Array()}, size()}; }
};

}  // namespace tenon

#endif  // TENON_CONTAINERS_HPP_
