//! Keeps the requests of one kind by their latency, in bounded memory: the sums of their causes for each
//! band, a few whole requests from each, and the timelines of the slowest.

use super::history::{TaskHistory, largest_causes};
use super::median::RunningMedian;
use crate::collections::map::Map;
use crate::collections::span::{Span, length};
use crate::model::task_cause::{CauseTimes, Route, TaskCause};
use crate::thresholds::*;

#[derive(Clone, Default)]
pub struct RequestBands {
    /// By the logarithm of the latency.
    pub bands: Map<u8, LatencyBand>,
    /// The slowest first, each with its label.
    pub slowest: Vec<(TaskHistory, Option<String>)>,
    /// No backlog raises it.
    median: RunningMedian,
    /// The main cause of the latest slow requests, and the time in which their backlog may delay others.
    backlog: Option<(TaskCause, Span)>,
}

#[derive(Clone, Default)]
pub struct LatencyBand {
    pub count: u64,
    pub causes: CauseTimes,
    /// Each request of the band is as likely as any other to be here.
    pub sample: Vec<SampledRequest>,
}

#[derive(Clone)]
pub struct SampledRequest {
    /// Nanoseconds.
    pub latency: f64,
    /// The largest only.
    pub causes: Vec<(TaskCause, f64)>,
    /// The cause of a backlog that it began in.
    pub behind: Option<TaskCause>,
}

impl RequestBands {
    pub fn add(&mut self, request: TaskHistory, label: Option<String>) {
        let span = request.start..request.end();
        let latency = length(&span);
        let behind = self.backlog.as_ref().filter(|it| span.start < it.1.end).map(|it| it.0);
        let band = self.bands.get_or_default((latency.max(1.0).log2() * BANDS_PER_OCTAVE) as u8);
        request.all().for_each(|(span, cause)| band.causes.add(cause, length(&span)));
        band.count += 1;
        let sampled = || SampledRequest {
            latency,
            causes: largest_causes(request.all(), CAUSES_PER_REQUEST),
            behind,
        };
        if band.sample.len() < REQUESTS_PER_BAND {
            band.sample.push(sampled());
        } else {
            let random = (band.count ^ span.end.0).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 20;
            band.sample
                .get_mut((random % band.count) as usize)
                .into_iter()
                .for_each(|kept| *kept = sampled());
        }

        self.follow_backlog(&request);
        if behind.is_none() || Some(latency) < self.median.value() {
            self.median.add(latency);
        }

        let rank =
            self.slowest.partition_point(|(slow, _)| length(&(slow.start..slow.end())) >= latency);
        if rank < MAX_SLOW_REQUESTS {
            self.slowest.insert(rank, (request, label));
            self.slowest.truncate(MAX_SLOW_REQUESTS);
        }
    }

    /// What queued up during a delay takes up to as long again to be served. It has been once a request
    /// that came after all of it is as quick as usual.
    fn follow_backlog(&mut self, request: &TaskHistory) {
        // The first request may be a slow one.
        let (median, span) = (self.median.value().unwrap_or(0.0), request.start..request.end());
        let (latency, until) = (length(&span), span.end + (span.end - span.start));
        if latency > SLOW_REQUEST_RATIO * median {
            // One that began in a backlog is no new cause, unless it took most of that one's length.
            let is_new = |(_, known): &(_, Span)| {
                known.end < until
                    && (!known.contains(&span.start) || is_most(latency, length(known)))
            };
            let Some((cause, _)) = largest_causes(request.all(), 1).pop() else { return };
            match &mut self.backlog {
                // A backlog is of those that waited for some code, and not of the one that ran it.
                Some(known) if !is_new(known) => {
                    if known.0.source == cause.source
                        && matches!(cause.route, Route::Queued(_) | Route::Ready)
                    {
                        known.0 = cause;
                    }
                }
                backlog => *backlog = Some((cause, span.end..until)),
            }
        } else if let Some((_, backlog)) = &mut self.backlog
            && latency < MIN_LATENCY_GAIN_RATIO * median
            && length(&(backlog.start..span.start)) > median
        {
            backlog.end = backlog.end.min(span.start);
        }
    }
}
