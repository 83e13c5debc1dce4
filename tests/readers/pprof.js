// Decodes a pprof file with the package that Datadog's profiler uses, and prints its samples as JSON.

import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { Profile } from "pprof-format";

const profile = Profile.decode(gunzipSync(readFileSync(process.argv[2])));

/** @param {number | bigint | undefined} index */
const text = (index) => profile.stringTable.strings[Number(index)];

/** @param {number | bigint} id */
function functionAt(id) {
    const line = profile.location.find((location) => location.id === id)?.line[0];
    return text(profile.function.find((it) => it.id === line?.functionId)?.name);
}

const samples = profile.sample.map((sample) => ({
    stack: sample.locationId.map(functionAt).reverse(),
    ...Object.fromEntries(sample.label.map((label) => [text(label.key), text(label.str)])),
    ...Object.fromEntries(profile.sampleType.map((it, at) => [text(it.type), Number(sample.value[at])])),
}));
console.log(JSON.stringify(samples));
