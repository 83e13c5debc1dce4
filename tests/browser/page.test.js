// The HTML report as a reader meets it. These run in one process, so that they share a browser.

import "./figures.js";
import "./journeys.js";
import "./requests.js";
import "./soundness.js";
