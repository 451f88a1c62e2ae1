#include "consumers/mpi/helper/late_names.hpp"

#include <gmock/gmock.h>

#include "consumers/mpi/helper/region_names.h"

namespace hwtap::test {
namespace {

using model::MarkKind;

// What comes out, as words.
struct NamedStream : stream::Sink {
  void name(std::uint32_t, std::string_view text) override { names.emplace_back(text); }
  void sample(const model::Sample& sample) override { words.push_back(std::to_string(sample.raw[0])); }
  void mark(const model::Mark& mark) override {
    words.push_back((mark.kind == MarkKind::begin ? '+' : '-') + names[mark.name - 1]);
  }
  void spent(const model::Spent& spent) override { mpi_ns[names[spent.name - 1]] += spent.mpi_ns; }

  std::vector<std::string> names;
  std::vector<std::string> words;
  std::map<std::string, std::int64_t> mpi_ns;
};

class LateNamesTest : public testing::Test {
 protected:
  enum : std::uint32_t { kNameless = 1, kNamingA, kNamingB };

  LateNamesTest() {
    late_.name(0, std::string{HWTAP_NAMELESS_PREFIX} + "1");
    late_.name(kNameless, std::string{HWTAP_NAMING_PREFIX} + "0a");
    late_.name(kNameless, std::string{HWTAP_NAMING_PREFIX} + "0b");
  }

  // With a sample at its last moment, whose value is its time.
  void visit(std::int64_t begin_ns, std::int64_t end_ns, std::uint32_t naming) {
    late_.mark({.kind = MarkKind::begin, .name = kNameless, .begin_ns = begin_ns, .time_ns = begin_ns});
    std::uint64_t raw = end_ns;
    late_.sample({.end_ns = end_ns, .raw = {&raw, 1}});
    raw = 0;
    for (const MarkKind kind : {MarkKind::begin, MarkKind::end})
      late_.mark({.kind = kind, .name = naming, .begin_ns = end_ns, .time_ns = end_ns});
    late_.mark({.kind = MarkKind::end, .name = kNameless, .begin_ns = begin_ns, .time_ns = end_ns});
  }

  NamedStream out_;
  mpi::LateNames late_{out_, 10'000};
};

TEST_F(LateNamesTest, SamplesStayWithinTheRegionThatTheyWaitedFor) {
  visit(0, 1000, kNamingA);
  EXPECT_THAT(out_.words, testing::ElementsAre("+a", "1000", "-a"));
  EXPECT_THAT(late_.notes(), testing::IsEmpty());
}

TEST_F(LateNamesTest, ARegionThatOutlastsThePatienceStaysUnnamedWithANote) {
  visit(0, 20'000, kNamingA);
  EXPECT_THAT(out_.words, testing::ElementsAre("+MPI_Pcontrol", "20000", "-MPI_Pcontrol"));
  EXPECT_THAT(late_.notes(), testing::ElementsAre(testing::HasSubstr("came too late")));
}

TEST_F(LateNamesTest, TimeInMpiThatTwoNamesShareIsCalledAnEstimate) {
  visit(0, 3000, kNamingA);
  visit(3000, 4000, kNamingB);
  late_.spent({.name = kNameless, .time_ns = 4000, .mpi_ns = 400});
  EXPECT_NEAR(static_cast<double>(out_.mpi_ns["a"]), 300, 1);
  EXPECT_NEAR(static_cast<double>(out_.mpi_ns["b"]), 100, 1);
  EXPECT_THAT(late_.notes(), testing::ElementsAre(testing::HasSubstr("estimate")));
}

}  // namespace
}  // namespace hwtap::test
