#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

namespace rdmabench {

// Each test runs in an empty folder of its own.
class Files : public testing::Test {
 protected:
  Files() {
    std::filesystem::create_directories(folder_);
    std::filesystem::current_path(folder_);
  }
  ~Files() override {
    std::error_code ignored;
    std::filesystem::current_path(previous_, ignored);
    std::filesystem::remove_all(folder_, ignored);
  }

 private:
  std::filesystem::path previous_ = std::filesystem::current_path();
  std::filesystem::path folder_ =
      std::filesystem::absolute(testing::TempDir() + "rdmabench-files-" + std::to_string(getpid()));
};

inline void put(const std::string& path, const std::string& text) {
  std::ofstream(path) << text;
}

inline std::string contents(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

}  // namespace rdmabench
