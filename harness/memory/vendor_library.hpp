#pragma once

#include <string>
#include <vector>

namespace rdmabench {

// A GPU vendor's library. It is loaded at run time, so that one program serves hosts with and without it, and
// never unloaded, since it starts threads.
class VendorLibrary {
 public:
  // Takes the first of the files that loads. Throws Unsupported, with the remedy at the end.
  VendorLibrary(const std::vector<std::string>& files, const std::string& remedy);

  // A function of the library. It is null if the library lacks it.
  template <typename Function>
  Function* optional(const char* name) const {
    return reinterpret_cast<Function*>(find(name, false));
  }
  // Throws Unsupported in that case.
  template <typename Function>
  Function* required(const char* name) const {
    return reinterpret_cast<Function*>(find(name, true));
  }

 private:
  void* find(const char* name, bool is_required) const;

  std::string file_;
  void* handle_ = nullptr;
};

}  // namespace rdmabench
