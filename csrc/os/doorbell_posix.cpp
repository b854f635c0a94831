#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "base/error.h"
#include "os/doorbell.h"

namespace llamarunner {

WakeSocket::WakeSocket() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) {
    throw engineError(std::string("cannot create a socket pair: ") + std::strerror(errno));
  }
  for (const int end : ends) {
    fcntl(end, F_SETFD, FD_CLOEXEC);
    fcntl(end, F_SETFL, O_NONBLOCK);
  }
  readEnd_ = ends[0];
  writeEnd_ = ends[1];
}

WakeSocket::~WakeSocket() {
  close(readEnd_);
  close(writeEnd_);
}

// At most one byte is ever in the socket, so the write cannot fail.
void WakeSocket::set() const { std::ignore = write(writeEnd_, "", 1); }

void WakeSocket::clear() const {
  char signal = 0;
  // NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): the socket is non-blocking
  std::ignore = read(readEnd_, &signal, 1);
}

}  // namespace llamarunner
