#include <winsock2.h>

#include <system_error>

#include "base/error.h"
#include "os/doorbell.h"

namespace llamarunner {

// Windows has no socket pairs. A datagram socket that is connected to itself hears nobody else.
WakeSocket::WakeSocket() {
  WSADATA version;
  [[maybe_unused]] static const int kStarted = WSAStartup(MAKEWORD(2, 2), &version);
  const SOCKET own = WSASocketW(AF_INET, SOCK_DGRAM, 0, nullptr, 0,
                                WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT);
  sockaddr_in place{.sin_family = AF_INET};
  place.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* address = reinterpret_cast<sockaddr*>(&place);
  int size = sizeof place;
  u_long isNonBlocking = 1;
  if (own == INVALID_SOCKET || bind(own, address, size) != 0 ||
      getsockname(own, address, &size) != 0 || connect(own, address, size) != 0 ||
      ioctlsocket(own, FIONBIO, &isNonBlocking) != 0) {
    const std::string reason = std::system_category().message(WSAGetLastError());
    closesocket(own);
    throw engineError("cannot create a loopback socket: " + reason);
  }
  readEnd_ = writeEnd_ = static_cast<int>(own);  // a handle has only 32 bits that count
}

WakeSocket::~WakeSocket() { closesocket(readEnd_); }

void WakeSocket::set() const { send(writeEnd_, "", 1, 0); }

// A datagram may arrive after the call that was meant to take it, so there can be several.
void WakeSocket::clear() const {
  char signal = 0;
  while (recv(readEnd_, &signal, 1, 0) > 0) {
  }
}

}  // namespace llamarunner
