#pragma once

#include <string>
#include <vector>

namespace rdmabench {

// What import and export share.

// "-" is standard input.
std::string input_path(const std::string& argument);

// Throws UsageError unless the output can be written, and is none of the inputs.
void check_output_beside(const std::string& output, const std::vector<std::string>& inputs);

// Throws RunEnded if the text does not all get there.
void write_to_stdout(const std::string& text);

}  // namespace rdmabench
