"""The process of `hooklane director serve`."""

from hooklane.director.service.api import serve_api
from hooklane.director.service.config import Config, DirectorTopics
from hooklane.director.service.director import Director
from hooklane.pipeline.director.settings import DirectorSettings
from hooklane.pipeline.hosting import Worker, host
from hooklane.tables.plan import Acl, Plan, planned_topics


def configure(settings: DirectorSettings) -> Config:
    return Config(
        DirectorTopics(
            f"{settings.topic_prefix}.director",
            settings.director_partitions,
            settings.director_retention,
        ),
        settings.topics.events,
        settings.admin_key,
        settings.director_executor_key,
        settings.master_key,
        settings.director_artifacts,
        settings.public_url,
        settings.director_suspect_after,
        settings.max_body_bytes,
        settings.director_max_artifact_bytes,
    )


def run_service(settings: DirectorSettings) -> int:
    config = configure(settings)

    def assemble(app: Worker) -> None:
        director = Director(app, config)
        app.check = director.check
        serve_api(director)

    return host(settings, config.topics.prefix, config.topics.all(), assemble, [config.events])


def plan(settings: DirectorSettings, principal: str) -> Plan:
    config = configure(settings)
    own = config.topics.all()
    names = tuple(topic.name for topic in own)
    return Plan(
        planned_topics(own, settings.replication_factor),
        [
            Acl(principal, "topic", names, ("Read", "Write", "Describe", "DescribeConfigs")),
            Acl(principal, "topic", (config.events.name,), ("Write", "Describe")),
            Acl(principal, "group", (config.topics.prefix,), ("Read",)),
        ],
    )
