// Plain verbs objects for the card's self-test, which must be run through on-card.
#pragma once

#include <gmock/gmock.h>
#include <infiniband/verbs.h>

#include <array>
#include <functional>
#include <stdexcept>
#include <string>

namespace cards::selftest {

constexpr uint32_t qkey = 0x11111111;
constexpr size_t target_at = 4096;  // in a rig's memory; what is sent lies before it
constexpr int remote_rights = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;

template <typename Result>
Result must(Result result, const char* step) {
  if (!result) throw std::runtime_error(std::string(step) + " failed");
  return result;
}

struct Shape {
  ibv_qp_type type = IBV_QPT_RC;
  int cq_entries = 64;
  bool with_srq = false;
  bool with_events = false;
  bool signals_all = false;
};

struct End {
  ibv_qp* qp;
  ibv_cq* cq;
};

// A device, with one buffer. Closing the device frees the kernel's objects.
struct Rig {
  explicit Rig(int rights = remote_rights);
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig();

  bool is_roce() const { return port.link_layer == IBV_LINK_LAYER_ETHERNET; }
  uint64_t address(size_t offset) const { return reinterpret_cast<uintptr_t>(&memory[offset]); }
  bool has_arrived(size_t length, size_t at = target_at) const;

  // On RoCE it is version 2 over IPv4.
  ibv_ah_attr own_address() const;
  End make(const Shape& shape = {}) const;
  // The attributes of a good connection, for a test to spoil.
  ibv_qp_attr route_to(uint32_t qp_number) const;
  // A QP that is connected to itself.
  End looped(const Shape& shape = {}, const std::function<void(ibv_qp_attr&)>& spoil = {}) const;

  // A signalled request from the start of the memory to target_at, for a test to spoil.
  void post(const End& end, ibv_wr_opcode opcode, uint32_t length,
            const std::function<void(ibv_send_wr&)>& spoil = {}) const;
  void post_receive(const End& end, uint32_t length) const;
  std::vector<ibv_event_type> take_events() const;

  ibv_context* context;
  ibv_pd* pd;
  ibv_mr* mr;
  ibv_port_attr port{};
  alignas(64) std::array<uint8_t, 2 * target_at> memory{};
};

// Gives the errno.
int enter(ibv_qp* qp, ibv_qp_state state, ibv_qp_attr attributes, int mask);
ibv_qp_state state_of(ibv_qp* qp);
void connect(const End& end, ibv_qp_attr attributes);
// These throw if nothing completes within a deadline.
ibv_wc next_completion(const End& end);
ibv_wc_status next_status(const End& end);
bool is_empty(const End& end);

// Fails a test in which the card reports a broken rule that the test has not taken.
class CardTest : public testing::Test {
 protected:
  explicit CardTest(int rights = remote_rights);
  ~CardTest() override;

  // What the card has printed since the last call.
  static std::string take_messages();
  static void expect_broken_rule(const std::string& text);

  Rig rig;
};

// Runs the body in a new process with that variable, as the card reads its settings only once. The body's
// expectations must hold, and what the card prints must match the pattern.
void expect_with_setting(const char* name, const char* value, const std::function<void()>& body,
                         const char* pattern = "^$");

}  // namespace cards::selftest
