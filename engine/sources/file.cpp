// [[file]]: any file that holds one number, or rows of a key and a number.
#include <cmath>

#include "base/text.hpp"
#include "engine/probe/configured_field.hpp"
#include "engine/probe/discovery_context.hpp"
#include "engine/probe/row_reader.hpp"

namespace hwtap::engine {
namespace {

constexpr std::size_t kMostBytes = std::size_t{1} << 20;
constexpr std::size_t kMostFileRows = 4096;

// The metrics that one file's text makes.
class FileMetrics : RowReader {
 public:
  FileMetrics(FileSettings entry, Filter filter, std::uint16_t flags)
      : RowReader(kMostFileRows, Repeats::differ),
        entry_(std::move(entry)),
        filter_(std::move(filter)),
        flags_(flags) {}

  void declare_unread(MetricSink& sink) { declare_single(sink, format_for("")); }

  void publish(std::string_view text, Cause cause, MetricSink& sink) {
    if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
    if (cause == Cause::ok && shape_ == Shape::unknown && !entry_.key && format_of(text)) {
      shape_ = Shape::number;
      declare_single(sink, format_for(text));
    }
    if (cause == Cause::ok && shape_ == Shape::number) return read_single(text, sink);
    if (cause == Cause::ok) cause = read_rows(text, sink);
    if (cause == Cause::ok && (wanted_row_seen_ || !entry_.key)) {
      shape_ = Shape::rows;
      return;
    }
    // Until the file shows what it holds, there is one metric, which says what is wrong.
    if (shape_ == Shape::unknown && single_.empty()) declare_single(sink, format_for(""));
    sink.fail(cause == Cause::ok ? Cause::gone : cause);
  }

 private:
  enum class Shape { unknown, number, rows };

  // The sign and the decimals come from the section, or else from how this number is written.
  NumberFormat format_for(std::string_view number) const {
    const bool huge = parse_number(number).raw > INT64_MAX;
    return {.is_signed = entry_.is_signed.value_or(entry_.kind == Kind::gauge && !huge),
            .decimals = entry_.decimals.value_or(format_of(number).value_or(NumberFormat{}).decimals)};
  }

  Field field_for(NumberFormat format) const {
    return configured_field(
        {.name = "file." + entry_.name,
         .kind = entry_.kind,
         .unit = entry_.unit,
         .scale = entry_.scale / std::pow(10.0, format.decimals),
         .flags = static_cast<std::uint16_t>(flags_ | (format.is_signed ? shm::kSigned : 0)),
         .help = "From " + entry_.path},
        entry_.bits ? Wrap::at_bits(Wrap::Rule::always, *entry_.bits) : Wrap{});
  }

  void read_single(std::string_view text, MetricSink& sink) {
    Reading reading = parse_number(text, format_);
    if (!reading.ok() && entry_.kind == Kind::gauge) {
      // A gauge has no total to lose, so it can start again in a format that holds the new number.
      const NumberFormat wider = format_for(text);
      if (const Reading again = parse_number(text, wider); again.ok()) {
        declare_single(sink, wider);
        reading = again;
      }
    }
    single_.set(0, reading);
  }

  void declare_single(MetricSink& sink, NumberFormat format) {
    format_ = format;
    const Field field = field_for(format_);
    single_ = sink.declare_one(field.metric.name, field);
  }

  std::optional<RowPlan> plan_row(const std::string& key, std::string_view numbers) override {
    if (!entry_.key && format_of(key)) return std::nullopt;
    if (entry_.key ? key != *entry_.key : !filter_.wants({key})) return RowPlan{};
    const std::string_view number = take_word(numbers);
    const bool kibibytes = trim(numbers) == "kB";
    const NumberFormat format = format_for(number);
    Field field = field_for(format);
    if (kibibytes && entry_.unit.empty() && entry_.scale == 1) {
      field.metric.unit = "bytes";
      field.metric.scale *= 1024;
    }
    if (!entry_.key) field.metric.labels = {{"key", key}};
    wanted_row_seen_ = true;
    return RowPlan{
        .group = field.metric.name, .fields = {field}, .suffix = kibibytes ? "kB" : "", .format = format};
  }

  FileSettings entry_;
  Filter filter_;
  std::uint16_t flags_;
  Shape shape_ = Shape::unknown;
  bool wanted_row_seen_ = false;
  NumberFormat format_;
  Cells single_;  // the one cell of a file that is a number, or that has yet to show its shape
};

// Reads one [[file]]. It judges whether the file is privileged after reading it, and not during discovery,
// where one file that hangs would hold up the rest.
class ConfiguredFile : public Probe {
 public:
  ConfiguredFile(const FileSettings& entry, const DiscoveryContext& context)
      : entry_(entry),
        filter_(context.filter()),
        hides_(hides_privileged(context.settings, entry.sampling)),
        judges_(!entry.sampling.is_public),
        file_(entry.path,
              {.limit_bytes = kMostBytes, .follow = FileRules::Follow::path, .world_readable_only = hides_}),
        metrics_(std::make_unique<FileMetrics>(entry_, filter_, shm::kHeadline)) {}

  KeptFile* file(std::size_t index) noexcept override { return index == 0 ? &file_ : nullptr; }

  void declare_unread(MetricSink& sink) override { metrics_->declare_unread(sink); }

  void sample(MetricSink& sink) override {
    if (judges_ && is_due_for_judging()) [[unlikely]] {
      judge();
    }
    if (hidden_) return metrics_->publish({}, Cause::hidden, sink);
    metrics_->publish(file_.text(), file_.cause(), sink);
  }

  std::string problem() const override {
    return hidden_ ? quote(entry_.path) + ": " + shm::explain(Cause::hidden) : "";
  }

 private:
  // Judging takes system calls, so it is done only when the file or its mode has changed. A file that was
  // missing is judged too, since it may be back in a new directory under its old inode number.
  bool is_due_for_judging() noexcept {
    const bool is_missing = file_.cause() == Cause::missing;
    const bool is_back = std::exchange(was_missing_, is_missing) && !is_missing;
    return is_back || file_.identity() != judged_;
  }

  void judge() {
    judged_ = file_.identity();
    // The file that was read may have been replaced since.
    const bool read_a_closed_file = file_.cause() == Cause::ok && (judged_->mode & S_IROTH) == 0;
    const bool is_closed = read_a_closed_file || !ExposureJudge().is_open(entry_.path);
    hidden_ = is_closed && hides_;
    if (!is_closed || hides_) return;
    // The metrics stay privileged from now on. Otherwise a writer that renames a file and then sets its mode
    // would start a new history each time.
    metrics_ = std::make_unique<FileMetrics>(entry_, filter_, shm::kHeadline | shm::kPrivileged);
    judges_ = false;
  }

  FileSettings entry_;
  Filter filter_;
  bool hides_;
  bool judges_;
  bool hidden_ = false;
  bool was_missing_ = false;
  std::optional<KeptFile::Identity> judged_;
  KeptFile file_;
  std::unique_ptr<FileMetrics> metrics_;
};

}  // namespace

void discover_file(DiscoveryContext& context) {
  context.absence = "the configuration has no [[file]] section";
  for (const FileSettings& entry : context.settings.files) {
    context.plans.push_back({.name = "file." + entry.name,
                             .probe = std::make_unique<ConfiguredFile>(entry, context),
                             .warns = true,
                             .sampling = entry.sampling,
                             .judges_its_files = true});
  }
}

}  // namespace hwtap::engine
