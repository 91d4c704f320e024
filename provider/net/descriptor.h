#pragma once

#include <unistd.h>

#include <array>
#include <cerrno>
#include <string>
#include <system_error>

namespace snp {

inline std::string systemMessage(int error) {
  return std::generic_category().message(error);
}

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { reset(); }

  int get() const { return number_; }
  bool open() const { return number_ >= 0; }

  void reset(int number = -1) {
    if (open()) close(number_);
    number_ = number;
  }

  // Appends one read, and closes at the end of the input. False on an error, which errno then holds.
  bool readInto(std::string& text) {
    std::array<char, 65'536> buffer{};
    const ssize_t size = read(number_, buffer.data(), buffer.size());
    if (size > 0) text.append(buffer.data(), static_cast<size_t>(size));
    if (size == 0) reset();
    return size >= 0 || errno == EINTR || errno == EAGAIN;
  }

 private:
  int number_;
};

}  // namespace snp
