"""Publish the life of an invoice: python producer.py BROKERS [TOPIC_PREFIX]"""

import asyncio
import sys

from hooklane.pipeline.publisher import Publisher


async def main(brokers: str, topic_prefix: str = "hooklane") -> None:
    async with Publisher(brokers, topic_prefix) as publisher:
        for version, status in enumerate(["created", "paid"], start=1):
            event_id = await publisher.publish(
                "acme",
                f"invoice.{status}",
                {"id": "in_1001", "status": status, "amount": 4200},
                # An id that follows from the change makes it safe to publish again after a crash.
                id=f"in_1001:{version}",
                object_id="in_1001",
                object_version=version,
            )
            print(event_id)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
