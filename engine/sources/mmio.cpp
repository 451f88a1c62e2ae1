// [[mmio]]: registers read straight from a mapping, with no system call.
#include <algorithm>

#include "base/error.hpp"
#include "engine/access/mapped_range.hpp"
#include "engine/probe/configured_field.hpp"
#include "engine/probe/discovery_context.hpp"
#include "shm/clock.hpp"

namespace hwtap::engine {
namespace {

using namespace std::chrono_literals;

// After a fault, the mapping is tried again this much later.
constexpr std::int64_t kRetryNs = 1'000'000;

// Estimates of what one register's load takes, for the choice of a lane.
constexpr Duration kMemoryLoadTime = 10ns;
constexpr Duration kDeviceLoadTime = 1us;

FileRange range_of(const MmioSettings& block) { return {block.path, block.offset, block.bytes, block.map}; }

Field field_of(const RegisterSettings& one) {
  Field field{one.metric};
  field.metric.flags |= shm::kHeadline;
  // A counter this wide that falls by less than half a turn has more likely been reset than gone round.
  constexpr int kTooWideToLap = 32;
  field.wrap = Wrap::at_bits(one.where.bits < kTooWideToLap ? Wrap::Rule::always : Wrap::Rule::plausibly,
                             one.where.bits);
  if (one.saturates) field.wrap = {Wrap::Rule::never};
  if (one.clear_on_read) field.wrap = {Wrap::Rule::cleared};
  return configured_field(std::move(field.metric), field.wrap);
}

class Registers : public Probe {
 public:
  explicit Registers(const MmioSettings& block) : block_(block) {}

  void sample(MetricSink& sink) override {
    if (!reader_) set_up(sink);
    if (!range_) return sink.fail(failure_);
    if (retry_ns_ != 0 && (monotonic_ns() < retry_ns_ || !range_->is_whole())) return wait_to_retry(sink);
    RegisterReader& reader = *reader_;
    if (!range_->guarded([&](const volatile std::byte* base) { return reader.read(base); }))
      return wait_to_retry(sink);
    retry_ns_ = 0;

    const std::span<const std::uint64_t> words = reader.words();
    std::size_t ones = 0;
    bool fell = false;
    for (std::size_t i = 0; i < words.size(); ++i) {
      Word& word = words_[i];
      ones += words[i] == word.all_ones ? 1 : 0;
      fell |= words[i] < word.last;
      word.newly_ones = words[i] == word.all_ones && (word.last != word.all_ones || was_gone_);
      word.last = words[i];
    }
    // A file cut short inside a page reads as zeros there, with no fault.
    if (fell && range_->is_plain_file() && ends_in_zero(reader) && !range_->is_whole())
      return wait_to_retry(sink);
    // A PCI device that has gone, or is powered off, reads as all ones.
    was_gone_ = ones == words.size();
    if (was_gone_) return sink.fail(Cause::gone);
    for (std::size_t i = 0; i < items_.size(); ++i)
      cells_.set(i, reading_of(items_[i], reader.value(i), ones > 0));
  }

  std::string problem() const override { return problem_; }

 private:
  // One load from the mapping, which may hold several registers.
  struct Word {
    std::uint64_t all_ones;
    std::uint64_t last = all_ones;
    bool newly_ones = false;
  };

  // One register, and so one metric.
  struct Item {
    const RegisterSettings* settings;
    const Word* word;
    bool plain;  // neither signed nor saturating, so its bits are its value
  };

  void set_up(MetricSink& sink) {
    std::vector<Register> registers;
    std::vector<Field> fields;
    for (const RegisterSettings& one : block_.registers) {
      registers.push_back(one.where);
      fields.push_back(field_of(one));
    }
    const RegisterReader& reader = reader_.emplace(registers);
    for (const Load& load : reader.loads()) words_.push_back({load.all_ones()});
    last_word_ = std::ranges::max_element(reader.loads(), {}, &Load::end) - reader.loads().begin();
    cells_ = sink.declare(block_.name, fields, MetricSink::Scope::device);
    for (const RegisterSettings& one : block_.registers) {
      const bool plain = !one.saturates && (one.metric.flags & shm::kSigned) == 0;
      items_.push_back({&one, &words_[reader.word_of(items_.size())], plain});
    }
    try {
      retry_ns_ = range_.emplace(range_of(block_)).is_whole() ? 0 : 1;
    } catch (const MapError& error) {
      failure_ = error.cause();
      problem_ = error.what();
    }
  }

  // Whether the last byte that is loaded reads as zero.
  bool ends_in_zero(const RegisterReader& reader) const noexcept {
    const Load& load = reader.loads()[last_word_];
    const std::uint64_t word = reader.words()[last_word_];
    return (word & (load.big_endian ? 0xff : load.all_ones() ^ load.all_ones() >> 8)) == 0;
  }

  void wait_to_retry(MetricSink& sink) noexcept {
    if (const std::int64_t now_ns = monotonic_ns(); now_ns >= retry_ns_) retry_ns_ = now_ns + kRetryNs;
    sink.fail(Cause::gone);
  }

  static Reading reading_of(const Item& item, std::uint64_t value, bool any_ones) noexcept {
    if (item.plain && !any_ones) [[likely]] {
      return {value};
    }
    // The device may have gone halfway through this sample, so all ones counts only when it is seen twice.
    const RegisterSettings& one = *item.settings;
    if (item.word->newly_ones || (one.clear_on_read && item.word->last == item.word->all_ones))
      return {0, Cause::gone};
    if (one.saturates && value == one.where.mask()) return {value, Cause::saturated};
    const bool negative = (one.metric.flags & shm::kSigned) != 0 && value >> (one.where.bits - 1) != 0;
    return {negative ? value | ~one.where.mask() : value};
  }

  const MmioSettings& block_;
  std::optional<RegisterReader> reader_;
  std::optional<MappedRange> range_;
  std::vector<Word> words_;
  std::vector<Item> items_;
  Cells cells_;  // one for each item
  std::size_t last_word_ = 0;
  std::int64_t retry_ns_ = 0;
  bool was_gone_ = false;
  Cause failure_ = Cause::failed;
  std::string problem_;
};

}  // namespace

// A missing path may be a card that has yet to appear, so the engine starts. Any other failure to map would
// last, so it is refused.
void verify_mmio(const Settings& settings) {
  for (const MmioSettings& block : settings.mmio) {
    try {
      if (!hides_privileged(settings, block.sampling)) MappedRange(range_of(block)).check_size();
    } catch (const MapError& error) {
      const std::string message = "[[mmio]] " + block.name + ": " + error.what();
      if (error.cause() == Cause::out_of_range) throw UsageError(message);
      if (error.cause() != Cause::missing) throw std::runtime_error(message);
    }
  }
}

// A block's period counts while its file is missing, since its registers may appear at any time.
Duration fastest_mmio_period(const Settings& settings) {
  Duration fastest = Duration::max();
  for (const MmioSettings& block : settings.mmio) {
    if (!hides_privileged(settings, block.sampling))
      fastest = std::min(fastest, block.sampling.period.value_or(settings.period()));
  }
  return fastest;
}

void discover_mmio(DiscoveryContext& context) {
  context.absence = "the configuration has no [[mmio]] section";
  for (const MmioSettings& block : context.settings.mmio) {
    if (hides_privileged(context.settings, block.sampling)) {
      context.absence = "[[mmio]] " + block.name +
                        " is left out, since readers is \"everyone\"; set public = true in it to publish it";
      context.warnings.push_back(context.absence);
      continue;
    }
    // A mapping outlives its file's name, and would go on showing the old numbers. So the fingerprint names
    // the file itself, and the probe is replaced along with it.
    struct stat status {};
    const bool there = stat(block.path.c_str(), &status) == 0;
    const bool cut =
        S_ISREG(status.st_mode) && static_cast<std::uint64_t>(status.st_size) < block.offset + block.bytes;
    const bool is_memory = S_ISREG(status.st_mode) && !resolve(block.path).native().starts_with("/sys/");
    context.plans.push_back(
        {.name = block.name,
         .fingerprint =
             std::to_string(status.st_dev) + ' ' + std::to_string(status.st_ino) + (cut ? " cut" : ""),
         .probe = std::make_unique<Registers>(block),
         .blocking = !there || pages_may_block(block.path) ? Blocking::in_sample : Blocking::never,
         .minimum_period = 1us,
         .cost = std::ssize(block.registers) * (is_memory ? kMemoryLoadTime : kDeviceLoadTime),
         .warns = true,
         .sampling = block.sampling});
  }
}

}  // namespace hwtap::engine
