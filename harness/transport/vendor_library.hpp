#pragma once

#include <dlfcn.h>

namespace rdmabench {

// A function of a provider's own library, or null. libibverbs has loaded that library if there is such a
// device, and only that copy knows the device. One that was preloaded, as the simulated NIC is, comes first.
template <typename Function>
Function* vendor_function(const char* library, const char* name, const char* version) {
  if (void* preloaded = dlsym(RTLD_DEFAULT, name)) return reinterpret_cast<Function*>(preloaded);
  void* loaded = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  return loaded == nullptr ? nullptr : reinterpret_cast<Function*>(dlvsym(loaded, name, version));
}

}  // namespace rdmabench
