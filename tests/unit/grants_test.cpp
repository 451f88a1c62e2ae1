// The arithmetic of requests: periods within a budget, and the messages' bytes.
#include "engine/schedule/grants.hpp"

#include <gtest/gtest.h>

#include <random>

#include "shm/requests.hpp"

namespace hwtap::test {
namespace {

using namespace std::chrono_literals;
using engine::Bid;

TEST(Grants, ADearTaskIsSlowedAndACheapOneIsNot) {
  // At 1 ms these would take 1 % and 100 % of a core. At 16 ms the second takes 6.25 %.
  std::array<Bid, 2> bids{{{10us, 1h, 1ms}, {1ms, 1h, 1ms}}};
  engine::fit_within(bids, 0.1);
  EXPECT_EQ(bids[0].period, 1ms);
  EXPECT_EQ(bids[1].period, 16ms);
}

TEST(Grants, AnyBidsEndWithinTheBudgetAndBetweenWhatWasAskedAndWhatWasThere) {
  std::mt19937 random(16);
  for (int round = 0; round < 300; ++round) {
    std::vector<Bid> asked(random() % 40);
    for (Bid& bid : asked) {
      bid.present = 1ms * (1 + random() % 2000);
      bid.period = std::min<engine::Duration>(100us * (1 + random() % 500), bid.present);
      bid.cost = 1us * (random() % 5000);
    }
    const double budget = static_cast<double>(random() % 30) / 100;
    std::vector<Bid> granted = asked;
    engine::fit_within(granted, budget);
    double total = 0;
    for (std::size_t i = 0; i < asked.size(); ++i) {
      ASSERT_GE(granted[i].period, asked[i].period);
      ASSERT_LE(granted[i].period, asked[i].present);
      const auto cost = static_cast<double>(asked[i].cost.count());
      total += cost / static_cast<double>(granted[i].period.count()) -
               cost / static_cast<double>(asked[i].present.count());
    }
    ASSERT_LE(total, budget + 1e-9);
  }
}

TEST(RequestBytes, AreThoseOfTheManual) {
  using namespace std::string_literals;
  const std::string bytes =
      "HWQ1\2\0\0\0"s + "\7\0\0\0\0\0\0\0"s + "\x40\x42\x0f\0\0\0\0\0"s + "cpu\0net.lo\0"s;
  const shm::Request request{shm::Request::Kind::period, 7, 1'000'000, {"cpu", "net.lo"}};
  EXPECT_EQ(shm::encode(request), bytes);
  EXPECT_EQ(shm::decode_request(bytes), request);
}

TEST(RequestBytes, TooManyNamesBecomeARequestForAll) {
  const shm::Request many{.groups = std::vector<std::string>(10'000, "net.veth0123")};
  EXPECT_EQ(shm::decode_request(shm::encode(many)), shm::Request());
}

}  // namespace
}  // namespace hwtap::test
