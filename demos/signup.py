"""A sign-up service with two faults to find: a slow regular expression, and more threads than
Python's GIL lets run.

    signup.py [SECONDS]
"""

import hashlib
import json
import re
import sys
import threading
import time

# The nested repeat tries every way to split a name before it gives up.
EMAIL = re.compile(r"([a-z]+\.?)+@[a-z]+\.[a-z]+$")
FORMS = [json.dumps({"email": email, "password": "correct horse"})
         for email in ["ada@example.org"] * 9 + ["forgotthedomain"]]


def validate_email(email):
    return EMAIL.match(email) is not None


def hash_password(password):
    return hashlib.pbkdf2_hmac("sha256", password.encode(), b"salt", 50)


def render_welcome(email):
    return "".join(f"<li>{email}: tip {number}</li>" for number in range(200))


def sign_up(body):
    form = json.loads(body)
    if not validate_email(form["email"]):
        return "try again"
    hash_password(form["password"])
    return render_welcome(form["email"])


def serve():
    while True:
        for body in FORMS:
            sign_up(body)


for index in range(4):
    threading.Thread(target=serve, name=f"signup-worker-{index}", daemon=True).start()
time.sleep(float(sys.argv[1]) if len(sys.argv) > 1 else 3600)
