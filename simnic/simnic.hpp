// What the simulated NIC offers besides the verbs API. Loading the library has no side effects.
#pragma once

#include <cstdint>

extern "C" {

// nullptr if the built-in profile or JSON file is usable, else the cause and remedy. The text lasts until
// the thread's next call.
const char* rdmabench_simnic_check_profile(const char* name_or_path);

// One "name\tdescription\n" line for each built-in profile.
const char* rdmabench_simnic_profiles();

// One "key\tmeaning\tvalues\n" line for each key of a profile file. A line without a tab is a heading.
const char* rdmabench_simnic_profile_keys();

// One "number\trequirement\toutcome\n" line for each rule that the NIC enforces.
const char* rdmabench_simnic_rules();

// The folder with the /sys of the made-up server in RDMABENCH_SIM_PROFILE, or nullptr if it has none. The
// folder lasts until this process ends.
const char* rdmabench_simnic_server_root();

// The clock of driven_clock.hpp. The first gives 0 unless RDMABENCH_SIM_CLOCK is set, and the rest must then
// not be called. It throws std::exception with the cause and remedy.
double rdmabench_simnic_clock_ns_per_tick();
uint64_t rdmabench_simnic_clock_now();
void rdmabench_simnic_clock_join();
void rdmabench_simnic_clock_leave();
void rdmabench_simnic_clock_wait(uint64_t until);
}
