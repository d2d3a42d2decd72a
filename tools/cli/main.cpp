#include "tools/cli/commands.hpp"

int main(int count, char** words) {
  return rdmabench::run_program(count, words);
}
