#include "os/doorbell.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "base/error.h"

namespace llamarunner {

Doorbell::Doorbell() {
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets_.data()) != 0) {
    throw engineError(std::string("cannot create a socket pair: ") + std::strerror(errno));
  }
  for (const int socket : sockets_) {
    fcntl(socket, F_SETFD, FD_CLOEXEC);
    fcntl(socket, F_SETFL, O_NONBLOCK);
  }
}

Doorbell::~Doorbell() {
  for (const int socket : sockets_) close(socket);
}

void Doorbell::ring(uint64_t ticket) {
  const std::scoped_lock lock(mutex_);
  // At most one byte is ever in the socket, so the write cannot block or fail.
  const char signal = 0;
  if (rung_.empty()) std::ignore = write(sockets_[1], &signal, 1);
  rung_.push_back(ticket);
}

std::vector<uint64_t> Doorbell::drain() {
  const std::scoped_lock lock(mutex_);
  char signal = 0;
  // NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): the socket is non-blocking
  if (!rung_.empty()) std::ignore = read(sockets_[0], &signal, 1);
  return std::exchange(rung_, {});
}

}  // namespace llamarunner
