#include "simnic/profile.hpp"

#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>
#include <stdexcept>

#include "simnic/driven_clock.hpp"
#include "simnic/object_reader.hpp"
#include "simnic/simnic.hpp"

namespace simnic {
namespace {

// The parser alone would keep the last of two equal keys without a word.
json parse_refusing_repeats(std::istream& file) {
  std::vector<std::set<std::string>> open_objects;
  const auto watch_keys = [&](int depth, json::parse_event_t event, const json& parsed) {
    // Printing a value recurses.
    if (depth > 64) throw std::runtime_error("it nests over 64 deep; give the right file");
    if (event == json::parse_event_t::object_start) open_objects.emplace_back();
    if (event == json::parse_event_t::object_end) open_objects.pop_back();
    if (event == json::parse_event_t::key && !open_objects.back().insert(parsed.get<std::string>()).second) {
      throw std::runtime_error(parsed.dump() + " is given twice; remove one");
    }
    return true;
  };
  return json::parse(file, watch_keys, /*allow_exceptions=*/true, /*ignore_comments=*/true);
}

// json::update() merges inner objects only from 3.10.5 on.
void lay_over(json& base, const json& changes) {
  for (const auto& [key, value] : changes.items()) {
    if (value.is_object() && base[key].is_object()) {
      lay_over(base[key], value);
    } else {
      base[key] = value;
    }
  }
}

// The object over the built-in profile that its key `like` names.
json with_base(json object) {
  if (!object.contains("like")) return object;
  Choices<std::string_view> bases;
  for (const BuiltinProfile& builtin : builtin_profiles()) {
    if (builtin.name != "null") bases.emplace_back(builtin.name, builtin.json);
  }
  json base = json::parse(choose("like", object["like"], bases));
  lay_over(base, object);
  return base;
}

json find_profile(const std::string& name_or_path) {
  std::string names;
  for (const BuiltinProfile& builtin : builtin_profiles()) {
    if (builtin.name == name_or_path) return json::parse(builtin.json);
    add_to_list(names, builtin.name);
  }
  std::ifstream file(name_or_path);
  if (!file || std::filesystem::is_directory(name_or_path)) {
    throw std::runtime_error(std::string("cannot read it as a file (") +
                             std::strerror(file ? EISDIR : errno) +
                             "); give the path of a JSON file or one of " + names);
  }
  try {
    return with_base(parse_refusing_repeats(file));
  } catch (const json::exception& error) {
    const std::string what = error.what();
    throw std::runtime_error("not valid JSON (" + what.substr(what.find(' ') + 1) +
                             "); correct it there and save it as UTF-8");
  }
}

}  // namespace

std::string chosen_profile() {
  const char* variable = std::getenv("RDMABENCH_SIM_PROFILE");
  return variable && *variable ? variable : "ideal";
}

Profile load_profile(const std::string& name_or_path) {
  try {
    Profile profile = read_profile(find_profile(name_or_path));
    profile.source = name_or_path;
    profile.moves_data = name_or_path != "null";
    if (!profile.moves_data && DrivenClock::get())
      throw std::runtime_error("it has no timing for a clock to drive; unset RDMABENCH_SIM_CLOCK");
    return profile;
  } catch (const std::exception& error) {
    throw std::runtime_error("simulated NIC profile '" + name_or_path + "': " + error.what());
  }
}

}  // namespace simnic

const char* rdmabench_simnic_check_profile(const char* name_or_path) {
  thread_local std::string message;
  try {
    simnic::load_profile(name_or_path ? name_or_path : "");
    return nullptr;
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  }
}
