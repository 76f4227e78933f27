#pragma once

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>

/// What a process holds, and what its open TCP sockets have received.
struct Usage {
  long descriptors = 0;
  long sockets = 0;
  long threads = 0;
  long receivedBytes = 0;
  long residentKiB = 0;  ///< Without the pages of programs and libraries, which all ranks share.
  long mappedKiB = 0;
  long pageTableKiB = 0;

  static Usage ofThisProcess() {
    Usage usage{.threads = status("Threads:"),
                .residentKiB = status("RssAnon:") + status("RssShmem:"),
                .mappedKiB = status("VmSize:"),
                .pageTableKiB = status("VmPTE:")};
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
      std::error_code closed;
      ++usage.descriptors;
      usage.sockets += entry.is_socket(closed) ? 1 : 0;
      tcp_info info{};
      socklen_t size = sizeof info;
      ::getsockopt(std::stoi(entry.path().filename()), IPPROTO_TCP, TCP_INFO, &info, &size);
      usage.receivedBytes += static_cast<long>(info.tcpi_bytes_received);
    }
    return usage;
  }

  void raiseTo(const Usage& other) {
    for (const auto field : {&Usage::descriptors, &Usage::sockets, &Usage::threads, &Usage::receivedBytes,
                             &Usage::residentKiB, &Usage::mappedKiB, &Usage::pageTableKiB}) {
      this->*field = std::max(this->*field, other.*field);
    }
  }

private:
  static long status(const std::string& name) {
    std::ifstream file("/proc/self/status");
    long value = 0;
    for (std::string word; file >> word && word != name;) continue;
    file >> value;
    return value;
  }
};
