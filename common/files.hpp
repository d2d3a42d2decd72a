#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "common/descriptor.hpp"

namespace rdmabench {

using BackupNotice = std::function<void(const std::string&)>;

// Throws UsageError, naming the flag, unless the file can be created. It changes no file, but holds a stream
// open for the write to come. With "-", which is standard output, all else that is printed goes to standard
// error.
void check_writable(const std::string& path, std::string_view flag);

// The same, after making the folder that the file is in.
void make_folder_for(const std::string& path, std::string_view flag);

// For a message.
std::string name_of_output(const std::string& path);

// Whether the path is "-", a device or a pipe, such as /dev/null, which is written to and never replaced.
bool is_stream(const std::string& path);

// Where symbolic links lead, so that replacing the file leaves them in place.
std::string resolve_links(const std::string& path);

// Moves an existing file to PATH.N, with the first N that is free, and returns that name.
std::optional<std::string> keep_backup(const std::string& path);

// A file being written. Errors throw RunEnded.
class OutputFile {
 public:
  explicit OutputFile(const std::string& path) : OutputFile(path, path) {}
  OutputFile(const std::string& path, std::string name);  // as messages call it
  void write(std::string_view text);
  void sync();

 private:
  [[noreturn]] void fail() const;
  void await_reader() const;

  std::string name_;
  bool is_stream_;
  Descriptor descriptor_;
};

// Writes the text, keeping a file that was there as a backup, which `notice` is told of.
void write_keeping_backup(const std::string& path, std::string_view text,
                          const std::function<void(const std::string&)>& notice);

// Follows links and moves a file that is there to a backup, which `notice` is told of. Returns where to
// write.
std::string make_way_for(const std::string& path, const std::function<void(const std::string&)>& notice);

// Readers see the old contents or the new, never a part; a failure leaves the old. With a `notice`, the old
// are kept as a backup once the new are safely written.
void replace_file(const std::string& path, const std::function<void(OutputFile&)>& write,
                  const BackupNotice& notice = {});

}  // namespace rdmabench
