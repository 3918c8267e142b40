// The customer's replays.

import { replayList } from "../replays.js";
import { card, pageHead } from "../shared/widgets.js";
import { endpointLinks } from "./endpoints.js";

export async function replaysPage(page) {
  const linkTo = await endpointLinks(page);
  const scope = (replay) => (replay.endpoint_id ? linkTo(replay.endpoint_id) : "All endpoints");
  const about = "Past deliveries that are being sent again, behind new events.";
  const none = "A replay starts from an endpoint's page.";
  return [pageHead({ title: "Replays", about }), card({}, replayList(page, scope, none))];
}
