#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/descriptor.hpp"

namespace rdmabench {

// A forked copy of the test, to be killed or frozen. Make it before the test has other threads.
class Child {
 public:
  using Say = std::function<void(const std::string&)>;

  // An exception's text is said as the last line.
  explicit Child(const std::function<void(const Say&)>& work);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  void signal(int number) const;
  void freeze() const;
  std::string next_line() const;

 private:
  pid_t pid_ = 0;
  Descriptor output_;
};

int free_port();

// A real memcached on the loopback address.
class Memcached {
 public:
  explicit Memcached(int most_connections = 1024) : most_connections_(most_connections) { start(); }

  void start();
  void stop() { server_.reset(); }
  void freeze() const { server_->freeze(); }

  std::string address() const;
  std::vector<std::string> keys() const;

 private:
  int most_connections_;
  int port_ = free_port();
  std::optional<Child> server_;
};

// Throws unless something listens there.
Descriptor call(const std::string& address);
void write_all(const Descriptor& socket, const std::string& bytes);

}  // namespace rdmabench
