import socketserver
import threading

import pytest


@pytest.fixture
def dead_end():
    """Variables that send all but loopback traffic to a server that refuses it, and the list of what it refused."""
    refused = []

    class Refuse(socketserver.StreamRequestHandler):
        def handle(self):
            refused.append(self.rfile.readline().decode().strip())
            self.wfile.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Refuse) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_address[1]}"
        yield {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": "127.0.0.1"}, refused
        server.shutdown()
