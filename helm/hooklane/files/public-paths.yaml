# What the ingress routes, with each path's type. Below /v1/event_types lie the operator's routes.
worker:
  /portal: Prefix
  /v1/deliveries: Prefix
  /v1/event_types: Exact
  /v1/portal: Prefix
  /v1/replays: Prefix
  /v1/webhook_endpoints: Prefix
director:
  /director: Prefix
  /v1: Prefix
