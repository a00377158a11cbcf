"""A WSGI application whose paths cost different times: /quick takes 5 ms, and /slow 400 ms."""
import time

SECONDS = {"/quick": 0.005, "/slow": 0.4}


def application(environ, start_response):
    environ["wsgi.input"].read()
    time.sleep(SECONDS[environ["PATH_INFO"]])
    start_response("204 No Content", [])
    return []
