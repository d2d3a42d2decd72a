// Reading a profile's JSON, with errors that name the key and the remedy.
#pragma once

#include <strings.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "simnic/anomaly.hpp"
#include "simnic/server.hpp"

namespace simnic {

using nlohmann::json;

template <class T>
using Choices = std::vector<std::pair<json, T>>;

[[noreturn]] inline void reject(const std::string& key, const json& value, const std::string& wanted) {
  throw std::runtime_error("\"" + key + "\" is " + value.dump() + "; give " + wanted);
}

inline void add_to_list(std::string& list, std::string_view item) {
  list.append(list.empty() ? "" : ", ").append(item);
}

template <class T>
T choose(const std::string& key, const json& value, const Choices<T>& choices) {
  std::string names;
  for (const auto& [name, choice] : choices) {
    if (value == name || strcasecmp(value.dump().c_str(), name.dump().c_str()) == 0) return choice;
    add_to_list(names, name.dump());
  }
  reject(key, value, "one of " + names);
}

template <class T = Transport>
Choices<T> transport_names() {
  return {{"rc", Transport::rc},   {"uc", Transport::uc}, {"ud", Transport::ud},
          {"srd", Transport::srd}, {"dc", Transport::dc}, {"xrc", Transport::xrc}};
}

// Reads the keys of one object, and remembers them so that any other can be refused.
class ObjectReader {
 public:
  ObjectReader(const json& object, std::string prefix) : object_(object), prefix_(std::move(prefix)) {}

  const json* find(const char* key) {
    known_.insert(key);
    const auto found = object_.find(key);
    return found == object_.end() ? nullptr : &*found;
  }

  void flag(const char* key, bool& out) { choice<bool>(key, out, {{true, true}, {false, false}}); }

  void text(const char* key, std::string& out) {
    const json* value = find(key);
    if (!value) return;
    if (!value->is_string()) reject(prefix_ + key, *value, "a string in double quotes");
    out = value->get<std::string>();
  }

  void number(const char* key, double& out, uint64_t high) {
    const json* value = find(key);
    if (!value) return;
    if (!value->is_number() || *value < 0 || *value > high) {
      reject(prefix_ + key, *value,
             "a number from 0 to " + std::to_string(high) + ", without quotes or a unit");
    }
    out = value->get<double>();
  }

  void positive(const char* key, double& out, uint64_t high) {
    const json* value = find(key);
    if (!value) return;
    if (!value->is_number() || *value < 0.001 || *value > high) {
      reject(prefix_ + key, *value,
             "a number from 0.001 to " + std::to_string(high) + ", without quotes or a unit");
    }
    out = value->get<double>();
  }

  template <class T>
  void whole(const char* key, T& out, uint64_t low, uint64_t high) {
    const json* value = find(key);
    if (!value) return;
    const double number = value->is_number() ? value->get<double>() : -1;
    if (number < static_cast<double>(low) || number > static_cast<double>(high) ||
        number != std::floor(number)) {
      reject(prefix_ + key, *value,
             "a whole number from " + std::to_string(low) + " to " + std::to_string(high) +
                 ", without quotes or a unit");
    }
    out = value->get<uint64_t>();
  }

  template <class T>
  void choice(const char* key, T& out, const Choices<T>& choices) {
    if (const json* value = find(key)) out = choose(prefix_ + key, *value, choices);
  }

  void refuse_other_keys() const {
    for (const auto& item : object_.items()) {
      if (known_.contains(item.key())) continue;
      std::string keys;
      for (const std::string& key : known_) add_to_list(keys, key);
      throw std::runtime_error("unknown key \"" + prefix_ + item.key() + "\"; the keys are " + keys);
    }
  }

 private:
  const json& object_;
  std::string prefix_;
  std::set<std::string> known_;
};

// The values of the keys `server` and `anomalies`.
Server read_server(const json& object);
std::vector<Anomaly> read_anomalies(const json& list, bool ethernet);

}  // namespace simnic
