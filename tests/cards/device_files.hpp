// The descriptors that lead to the card: open device files, and completion channels. These calls stand for
// the system calls, and fail as those do, with errno.
#pragma once

#include <sys/types.h>

#include <cstddef>

namespace cards {

// Neither of these takes a lock for a descriptor that is not the card's.
bool is_device_file(int descriptor);
void before_close(int descriptor);

// Takes over a descriptor that was opened on the stand-in for the device file, and returns it.
int open_device_file(int descriptor);
ssize_t write_device_file(int descriptor, const void* bytes, size_t size);
int control_device_file(int descriptor, unsigned long request, void* argument);
void* map_device_file(int descriptor, off_t offset, size_t size);

// Throws a Refusal, and closes the descriptor, if it is too high to be watched.
void watch_channel(int descriptor);
// For a child of fork(), which has none of the card's threads.
void forget_device_files();

}  // namespace cards
