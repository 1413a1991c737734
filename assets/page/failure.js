// Starts the page that says why another could not be made.
import { byId, embeddedData, fill } from "page/dom.js";
import { startTheme } from "page/theme.js";

/** @type {{heading: string, reason: string}} */
const { heading, reason } = embeddedData();
startTheme();
fill(byId("heading"), heading);
fill(byId("reason"), reason);
