#include "harness/verbs/events.hpp"

#include <gmock/gmock.h>

namespace rdmabench {
namespace {

TEST(Events, ALinkThatGoesDownSpoilsOnlyPointsOnItsPort) {
  const ibv_async_event event{.element = {.port_num = 2}, .event_type = IBV_EVENT_PORT_ERR};
  EXPECT_TRUE(interpret_event(event, 2).value().spoils_point);
  const AsyncEvent next_door = interpret_event(event, 1).value();
  EXPECT_FALSE(next_door.spoils_point);
  EXPECT_THAT(next_door.text, testing::HasSubstr("on port 2"));
}

TEST(Events, AFailedDeviceSpoilsPointsOnEveryPort) {
  const ibv_async_event event{.event_type = IBV_EVENT_DEVICE_FATAL};
  for (const uint8_t port : {1, 2}) EXPECT_TRUE(interpret_event(event, port).value().spoils_point);
}

}  // namespace
}  // namespace rdmabench
