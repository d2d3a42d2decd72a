#pragma once

#include <string>
#include <vector>

#include "tools/fleet/findings.hpp"
#include "tools/node/blame.hpp"

namespace rdmabench::node {

// "227 Gb/s".
std::string bits_text(double bits_per_second);

std::string name_of_trial(const Layout& layout, const Trial& trial);

// What is wrong with the path, like "227 Gb/s against 454 Gb/s on paths like it (-50%)".
std::string describe_complaint(const Complaint& complaint);

// The case against a hop: its link's training, and an entry for each kind of complaint.
std::vector<fleet::Evidence> evidence_against(const Grading& grading, const Blame& blame);

}  // namespace rdmabench::node
