// hwtap doctor: what the engine samples and why not more, then what makes the machine noisy.
#pragma once

#include "consumers/display/observer.hpp"

namespace hwtap::doctor {

struct Diagnosis {
  std::string text;
  std::string fault;  // empty if the engine is alive and nothing is stale
};

Diagnosis examine_sources(api::Attachment& reader);
std::string examine_noise(api::Attachment& reader);

}  // namespace hwtap::doctor
