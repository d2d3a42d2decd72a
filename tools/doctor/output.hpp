#pragma once

#include <string>

#include "tools/doctor/examination.hpp"

namespace rdmabench::doctor {

std::string examination_text(const Examination& examination);

// results/doctor.schema.json describes it.
std::string examination_json(const Examination& examination);

}  // namespace rdmabench::doctor
