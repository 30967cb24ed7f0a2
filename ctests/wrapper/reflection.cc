// A library that upstream's own C++ reflection describes is used by name, in a line each.
#include <tenon/tenon.hpp>

#include "check.h"
#include "throws.h"

using tenon::Array;
using tenon::Function;
using tenon::Map;
using tenon::Object;

static std::string names(const Array &items, const char *key = nullptr) {
  std::string all;
  for (int64_t at = 0; at < items.size(); ++at) {
    all += (key ? items[at].as<Map>()[key] : items[at]).as<std::string>() + " ";
  }
  return all;
}

static void objects_are_made_called_and_changed() {
  Object counter = Object::create("test.Counter", "clicks", 40);
  CHECK(counter.type_key() == "test.Counter");
  CHECK(counter.call("add", 2).as<int>() == 42);
  CHECK(counter.get("count").as<int>() == 42 && counter.get("name").as<std::string>() == "clicks");
  counter.set("count", 7);
  CHECK(Function::method("test.Counter", "add")(counter, 1).as<int>() == 8);
  CHECK(Function::method("test.Counter", "twice")(4).as<int>() == 8);
  CHECK(counter.call("twice", 5).as<int>() == 10);

  Object timer = Object::create("test.Timer", 0.5);
  CHECK(timer.call("add", 3).as<int>() == 3 && timer.get("count").as<int>() == 3);
  CHECK(timer.call("unit").as<std::string>() == "seconds");
  CHECK(counter.call("unit").as<std::string>() == "items");
}

static void mistakes_are_named() {
  Object counter = Object::create("test.Counter", "clicks", 1);
  CHECK_THROWS(Object::create("test.Countr"), "ValueError", "no type has the key `test.Countr`");
  CHECK_THROWS(Object::create("test.Counter", 1, 1), "TypeError", "argument #0");
  CHECK_THROWS(Object::create("test.Abstract"), "TypeError", "has no constructor");
  CHECK_THROWS(counter.call("ad", 1), "AttributeError", "no method `ad`; it has add, twice, unit");
  CHECK_THROWS(counter.call("add", -5), "ValueError", "cannot count down");
  CHECK_THROWS(counter.get("size"), "AttributeError", "no field `size`; it has count, name");
  CHECK_THROWS(counter.get("unit"), "AttributeError", "no field `unit`; that is a method");
  CHECK_THROWS(counter.call("count"), "AttributeError", "no method `count`; that is a field");
  CHECK_THROWS(counter.set("name", "taps"), "AttributeError", "read-only");
  CHECK_THROWS(counter.set("count", "many"), "TypeError", "");
  CHECK_THROWS(Object().call("add"), "ValueError", "`object` is NULL");
  CHECK(counter.get("count").as<int>() == 1);
}

static void types_are_listed() {
  Map timer = tenon::describe_type("test.Timer");
  CHECK(timer["parent"].as<std::string>() == "test.Counter");
  Array fields = timer["fields"].as<Array>();
  CHECK(names(fields, "name") == "name count step ");
  CHECK(!fields[0].as<Map>()["writable"].as<bool>() && fields[1].as<Map>()["writable"].as<bool>());
  CHECK(fields[1].as<Map>()["doc"].as<std::string>() == "So far.");
  Array methods = timer["methods"].as<Array>();
  std::string all = names(methods, "name");
  CHECK(all.substr(all.find("add")) == "add twice unit ");
  Map twice = methods[methods.size() - 2].as<Map>();
  CHECK(twice["static"].as<bool>());
  CHECK(twice["metadata"].as<std::string>().find("type_schema") != std::string::npos);
}

int main() {
  auto module = tenon::Module::load(KERNEL("reflected"));
  CHECK(names(module.functions()) == "first second ");
  objects_are_made_called_and_changed();
  mistakes_are_named();
  types_are_listed();
}
