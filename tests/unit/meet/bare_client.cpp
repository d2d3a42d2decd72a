#include "tests/unit/meet/bare_client.hpp"

#include "tests/unit/meet/meeting_place.hpp"

namespace rdmabench {

std::string read_frame(Connection& connection) {
  std::optional<std::string> payload;
  eventually([&] {
    connection.read();
    payload = connection.next_frame(largest_header);
    return payload || !connection.is_open();
  });
  return payload.value_or("");
}

Greeting read_greeting(Connection& connection) {
  return decode_greeting(read_frame(connection));
}

Connection reserve_barely(Descriptor socket, const Greeting& hello, const Token& token) {
  Connection connection(std::move(socket));
  const std::string opening = encode_greeting(hello);
  connection.send(opening);
  connection.seal(connection_key(token, opening, read_frame(connection)), Connection::Party::client);
  connection.send(encode_greeting(hello.in_phase(Greeting::Phase::request)));
  EXPECT_EQ(read_greeting(connection).phase, Greeting::Phase::welcome);
  return connection;
}

}  // namespace rdmabench
