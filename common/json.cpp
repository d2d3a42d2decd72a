#include "common/json.hpp"

namespace rdmabench {

Json parse_json(std::string_view text, bool with_comments) {
  return Json::parse(text, nullptr, true, with_comments);
}

Json try_parse_json(std::string_view text, bool with_comments) {
  return Json::parse(text, nullptr, false, with_comments);
}

std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace rdmabench
