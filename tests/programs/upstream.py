"""Calls a slow server, which runs in another thread, and prints the server's port."""

import socket
import threading
import time

listener = socket.create_server(("127.0.0.1", 0))


def answer_slowly(connection):
    while connection.recv(1):
        time.sleep(0.05)
        connection.send(b"!")


def serve():
    while True:
        threading.Thread(target=answer_slowly, args=listener.accept()[:1], daemon=True).start()


def call_upstream(timeout):
    with socket.create_connection(listener.getsockname(), timeout) as connection:
        for _ in range(15):
            connection.send(b"?")
            connection.recv(1)


threading.Thread(target=serve, daemon=True).start()
call_upstream(None)
call_upstream(60)  # which waits in poll
print(listener.getsockname()[1])
