// The HTML report as a reader meets it. These run in one process, so that they share the browsers.

import "./figures.js";
import "./journeys.js";
import "./keeping.js";
import "./programs.js";
import "./requests.js";
import "./soundness.js";
