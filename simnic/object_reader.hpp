// Reading a profile's JSON, with errors that name the key and the remedy.
#pragma once

#include <strings.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "simnic/profile.hpp"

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
std::string names_of(const Choices<T>& choices) {
  std::string names;
  for (const auto& [name, choice] : choices) add_to_list(names, name.dump());
  return names;
}

template <class T>
T choose(const std::string& key, const json& value, const Choices<T>& choices) {
  for (const auto& [name, choice] : choices) {
    if (value == name || strcasecmp(value.dump().c_str(), name.dump().c_str()) == 0) return choice;
  }
  reject(key, value, "one of " + names_of(choices));
}

template <class T = Transport>
Choices<T> transport_names() {
  return {{"rc", Transport::rc},   {"uc", Transport::uc}, {"ud", Transport::ud},
          {"srd", Transport::srd}, {"dc", Transport::dc}, {"xrc", Transport::xrc}};
}

struct KeyHelp {
  std::string name;
  std::string meaning;
  std::string values;  // those that it takes, and its default
};

// Reads the keys of one object, and remembers them so that any other can be refused. Reading an empty
// object therefore yields the reference that `rdmabench list profile-keys` prints.
class ObjectReader {
 public:
  ObjectReader(const json& object, std::string prefix) : object_(object), prefix_(std::move(prefix)) {}

  const json* find(const std::string& key, std::string meaning, std::string values) {
    keys_.push_back({key, std::move(meaning), std::move(values)});
    const auto found = object_.find(key);
    return found == object_.end() ? nullptr : &*found;
  }

  [[nodiscard]] bool has(const char* key) const { return object_.contains(key); }

  void flag(const char* key, bool& out, const char* meaning) {
    choice<bool>(key, out, {{true, true}, {false, false}}, meaning);
  }

  void text(const char* key, std::string& out, const char* meaning) {
    const json* value = find(key, meaning, "a string" + (out.empty() ? "" : default_of(out)));
    if (!value) return;
    if (!value->is_string()) reject(prefix_ + key, *value, "a string in double quotes");
    out = value->get<std::string>();
  }

  void number(const char* key, double& out, uint64_t high, const char* meaning) {
    number_from(0, key, out, high, meaning);
  }

  void positive(const char* key, double& out, uint64_t high, const char* meaning) {
    number_from(0.001, key, out, high, meaning);
  }

  // `out` is an integer or an optional one. It has no default if it is empty or out of range.
  template <class T>
  void whole(const std::string& key, T& out, uint64_t low, uint64_t high, const std::string& meaning) {
    const std::string range = "a whole number from " + std::to_string(low) + " to " + std::to_string(high);
    const uint64_t fallback = std::optional<uint64_t>(out).value_or(UINT64_MAX);
    const json* value = find(key, meaning, range + (fallback <= high ? default_of(fallback) : ""));
    if (!value) return;
    const double number = value->is_number() ? value->get<double>() : -1;
    if (number < static_cast<double>(low) || number > static_cast<double>(high) ||
        number != std::floor(number)) {
      reject(prefix_ + key, *value, range + ", without quotes or a unit");
    }
    out = value->get<uint64_t>();
  }

  template <class T>
  void choice(const char* key, T& out, const Choices<T>& choices, const char* meaning) {
    std::string fallback;
    for (const auto& [name, choice] : choices) {
      if (choice == out) fallback = default_of(name);
    }
    if (const json* value = find(key, meaning, "one of " + names_of(choices) + fallback))
      out = choose(prefix_ + key, *value, choices);
  }

  void refuse_other_keys() const {
    std::set<std::string> known;
    for (const KeyHelp& key : keys_) known.insert(key.name);
    for (const auto& item : object_.items()) {
      if (known.contains(item.key())) continue;
      std::string keys;
      for (const std::string& key : known) add_to_list(keys, key);
      throw std::runtime_error("unknown key \"" + prefix_ + item.key() + "\"; the keys are " + keys +
                               ". 'rdmabench list profile-keys' explains them");
    }
  }

  [[nodiscard]] const std::vector<KeyHelp>& keys() const { return keys_; }

 private:
  static std::string show(const json& value) {
    const bool is_whole = value.is_number_float() && value == std::floor(value.get<double>());
    return (is_whole ? json(value.get<int64_t>()) : value).dump();
  }

  static std::string default_of(const json& value) { return "; default " + show(value); }

  void number_from(double low, const char* key, double& out, uint64_t high, const char* meaning) {
    const std::string range = "a number from " + show(low) + " to " + std::to_string(high);
    const json* value = find(key, meaning, range + default_of(out));
    if (!value) return;
    if (!value->is_number() || *value < low || *value > high)
      reject(prefix_ + key, *value, range + ", without quotes or a unit");
    out = value->get<double>();
  }

  const json& object_;
  std::string prefix_;
  std::vector<KeyHelp> keys_;
};

// The keys that `read` asks an ObjectReader for.
template <class Read>
std::vector<KeyHelp> keys_read_by(const Read& read) {
  const json empty = json::object();
  ObjectReader reader(empty, "");
  read(reader);
  return reader.keys();
}

Profile read_profile(const json& object);

// The values of the keys `server` and `anomalies`, and the keys inside them.
Server read_server(const json& object);
std::vector<Anomaly> read_anomalies(const json& list, bool ethernet);
std::vector<KeyHelp> part_keys();
std::vector<KeyHelp> anomaly_keys();
std::vector<KeyHelp> condition_keys();

}  // namespace simnic
