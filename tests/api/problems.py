def assert_problem(reply, status, *words):
    """The first word is the field, with which the detail begins."""
    assert reply.status == status, reply.body
    assert reply.headers["Content-Type"] == "application/problem+json"
    assert reply.json.keys() == {"type", "title", "status", "detail"}
    assert reply.json["status"] == status
    detail = reply.json["detail"]
    assert not words or detail.startswith(words[0]), detail
    assert all(word in detail for word in words), detail
