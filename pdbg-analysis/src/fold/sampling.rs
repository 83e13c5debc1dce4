//! Hands each sample to those that need it, with what its thread did at the end of its stack.

use pdbg_core::Nanos;
use pdbg_core::record::{InstructionSet, KernelWork, NodeId, OffCpuSample, Sample, ThreadId};

use super::Fold;
use super::actors::path::PathSample;
use super::memory::SampledInstruction;
use super::spins::SpinKind;
use super::stacks::{SampledStack, Transfer};
use crate::catalog::system_calls::TRANSFERS;
use crate::model::charges::{ChargedTo, Charges, TimeByState};
use crate::thresholds::*;

/// The register that holds a system call's result once it has returned.
const RESULT: usize = 0;
/// The one that still holds its first argument. On aarch64 the result has replaced that.
const X86_FIRST_ARGUMENT: usize = 7;

fn standard_stream(descriptor: u64) -> Option<u8> {
    (descriptor <= 2).then_some(descriptor as u8)
}

/// What a system call returns for `EAGAIN`.
const WOULD_BLOCK: u64 = (-11_i64).cast_unsigned();

impl Fold {
    pub(super) fn sample(&mut self, id: ThreadId, at: Nanos, sample: &Sample<NodeId>) {
        let (weight, machine) = (sample.weight.as_f64(), self.catalog.machine());
        let location = self.sampled_location(id, sample.node);
        let is_alone = self.actors.is_alone(id.into(), at, Some(machine));
        let instruction = self.stalls.sample(id, at, sample, location, &self.catalog.process);
        let Some(actor) = self.actors.live_mut(id.into()) else { return };

        let fault = (instruction == SampledInstruction::Faulted).then_some(KernelWork::PageFault);
        let mut stack = SampledStack {
            kernel: sample.kernel.or(fault).filter(|_| !sample.is_in_recorder),
            is_in_recorder: sample.is_in_recorder,
            is_dozing: actor.sleeps.has_just_slept(at),
            ..SampledStack::running(sample.stack)
        };
        let polls =
            instruction == SampledInstruction::Polling || stack.call() == Some("sched_yield");
        stack.spin = self.spins.kind_at(sample.address).or(polls.then_some(SpinKind::Other));
        // The profile may yet find the name.
        let is_unnamed =
            stack.kernel == Some(KernelWork::SystemCall(None)) && sample.registers[RESULT] != 0;
        if is_unnamed || stack.call().is_some_and(|call| TRANSFERS.contains(&call)) {
            if self.catalog.process.instruction_set == InstructionSet::X86_64 {
                stack.transfer.stream = standard_stream(sample.registers[X86_FIRST_ARGUMENT]);
            }
            // Zero is the end of a file.
            stack.transfer.would_block = sample.registers[RESULT] == WOULD_BLOCK;
            stack.transfer.is_small =
                (1..=MAX_SMALL_TRANSFER_BYTES).contains(&sample.registers[RESULT]);
        }
        let stack = self.stacks.add_running(
            (id, actor.worker_slot),
            stack,
            sample.node,
            at,
            weight,
            machine,
        );

        let note = ChargedTo::Sampled(location, stack);
        actor.ledger.sampled(sample.node, sample.weight);
        actor.sampled(PathSample { at, note, weight, is_running: true });
        self.tasks.sampled(id, at, note, weight);
        self.speeds.note(id, sample.speed_test);
        self.load += weight;
        self.spins.sample(id, at, sample, location, note, machine);
        if is_alone {
            self.actors.phases.ran_alone(&Charges::of(note, TimeByState::annotated(weight)));
        }
    }

    pub(super) fn off_cpu_sample(
        &mut self,
        id: ThreadId,
        at: Nanos,
        sample: &OffCpuSample<NodeId>,
    ) {
        let (location, weight) = (self.sampled_location(id, sample.node), sample.weight.as_f64());
        let Some(actor) = self.actors.live_mut(id.into()) else { return };
        let is_wait = self.catalog.object_at(sample.node).is_some();
        let stack = SampledStack {
            kernel: Some(sample.kernel),
            is_asleep: true,
            is_dozing: actor.sleeps.note(at, sample.weight, sample.ran)
                && (!is_wait || actor.sleeps.timed_out),
            transfer: Transfer {
                stream: sample.file.and_then(|file| standard_stream(file.descriptor.into())),
                file: sample.file.map(|file| file.kind),
                ..Transfer::default()
            },
            ..SampledStack::running(sample.stack)
        };
        let stack =
            self.stacks.add_asleep(stack, sample.node, at, weight, sample.ran > Nanos::ZERO);
        // In a path, a wait is replaced by its causes.
        if !is_wait {
            let note = ChargedTo::Sampled(location, stack);
            actor.ledger.found_asleep(sample.node, &self.catalog);
            actor.sampled(PathSample { at, note, weight, is_running: false });
        }
    }
}
