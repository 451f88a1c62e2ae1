// hwtap info: the hardware description, for people and as JSON.
#pragma once

#include <hwtap/hwtap.h>

#include <string>

namespace hwtap::render {

std::string info_text(const hwtap_hardware& hardware);
std::string info_json(const hwtap_hardware& hardware);

}  // namespace hwtap::render
