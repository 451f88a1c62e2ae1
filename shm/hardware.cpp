#include "shm/hardware.hpp"

#include <cstring>

namespace hwtap::shm {
namespace {

// The order of the members, for both directions. A later version may only add at the end of each.
template <class Codec, class Whole>
void transfer(Codec& codec, Whole& all) {
  codec.row([&](Codec& row) {
    row(all.ncpu, all.threads, all.cores, all.sockets, all.nnodes, all.totalcpus, all.totalcores, all.vendor,
        all.model, all.revision_in_thousandths, all.cpuid_family, all.cpuid_model, all.cpuid_stepping,
        all.cpu_max_mhz, all.cpu_min_mhz, all.clock_mhz, all.virtualized, all.sampler_cpu, all.vendor_string,
        all.model_string, all.virtual_vendor_string, all.virtual_vendor_version, all.background_cpus);
  });
  codec.list(all.caches, [](Codec& row, auto& one) {
    row(one.level, one.type, one.size, one.line_size, one.associativity, one.instances);
  });
  codec.list(all.tlbs, [](Codec& row, auto& one) {
    row(one.level, one.type, one.num_entries, one.page_size, one.associativity);
  });
  codec.list(all.core_kinds,
             [](Codec& row, auto& one) { row(one.cores, one.cpus, one.threads, one.max_mhz); });
  codec.list(all.cpus, [](Codec& row, auto& one) {
    row(one.cpu, one.core, one.socket, one.node, one.kind, one.flags);
  });
  codec.list(all.devices, [](Codec& row, auto& one) { row(one.kind, one.pci, one.names, one.node); });
}

// Text, a row and a list are each a length and that many bytes.
class Encoder {
 public:
  template <class... Members>
  void operator()(const Members&... members) {
    (put(members), ...);
  }

  template <class Fill>
  void row(Fill fill) {
    Encoder inner;
    fill(inner);
    put(inner.bytes);
  }

  template <class Item, class Fill>
  void list(const std::vector<Item>& items, Fill fill) {
    row([&](Encoder& rows) {
      for (const Item& item : items) rows.row([&](Encoder& one) { fill(one, item); });
    });
  }

  std::string bytes;

 private:
  void put(std::int64_t number) { bytes.append(reinterpret_cast<const char*>(&number), sizeof number); }

  void put(const std::string& text) {
    put(std::ssize(text));
    bytes += text;
  }
};

// A member past the end of its row stays unknown.
class Decoder {
 public:
  Decoder(std::string_view bytes, bool& damaged) : rest_(bytes), damaged_(damaged) {}

  template <class... Members>
  void operator()(Members&... members) {
    (take(members), ...);
  }

  template <class Fill>
  void row(Fill fill) {
    Decoder inner(take_counted(), damaged_);
    fill(inner);
  }

  template <class Item, class Fill>
  void list(std::vector<Item>& items, Fill fill) {
    row([&](Decoder& rows) {
      items.reserve(rows.rest_.size() / sizeof(Item));
      while (!rows.rest_.empty()) rows.row([&](Decoder& one) { fill(one, items.emplace_back()); });
    });
  }

 private:
  std::string_view take_bytes(std::uint64_t count) {
    damaged_ |= count > rest_.size();
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view take_counted() {
    std::int64_t length = 0;
    take(length);
    return take_bytes(static_cast<std::uint64_t>(length));
  }

  void take(std::int64_t& number) {
    if (!rest_.empty()) take_bytes(sizeof number).copy(reinterpret_cast<char*>(&number), sizeof number);
  }

  void take(std::string& text) { text = take_counted(); }

  std::string_view rest_;
  bool& damaged_;
};

}  // namespace

std::string encode(const Hardware& hardware) {
  Encoder encoder;
  transfer(encoder, hardware);
  return encoder.bytes;
}

std::optional<Hardware> decode_hardware(std::string_view bytes) {
  bool damaged = false;
  Decoder decoder(bytes, damaged);
  Hardware hardware;
  transfer(decoder, hardware);
  return damaged ? std::nullopt : std::optional(std::move(hardware));
}

}  // namespace hwtap::shm
