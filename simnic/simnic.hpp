// What the simulated NIC offers besides the verbs API. Loading the library has no side effects.
#pragma once

extern "C" {

// nullptr if the built-in profile or JSON file is usable, else the cause and remedy. The text lasts until
// the thread's next call.
const char* rdmabench_simnic_check_profile(const char* name_or_path);

// One "name\tdescription\n" line for each built-in profile.
const char* rdmabench_simnic_profiles();
}
