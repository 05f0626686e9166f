//! Does for one run of a recording what the appends to an immediate list do for their commands.
//!
//! Every run writes to the same events. Mostly the run before has finished, and the host reads them
//! and resets those that are ours. If not, a list of ours goes before the run and does both.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::HashSet;
use level_zero_sys::ze_command_list_handle_t;
use zescore_adapter::accounting::Loss;
use zescore_adapter::cache::LOOKAHEAD;
use zescore_adapter::definitions::RegionId;
use zescore_adapter::record::{CompletionToken, Submission};

use super::copy_list::CopyListContents;
use super::copy_out::{CopyOut, CopyRun};
use super::event::SubmittedSignal;
use super::history::QueryReason;
use super::launch::{Disposition, Launch, PendingCommand, Submitted, SubmittedReplay};
use super::probe::TimestampProbe;
use super::queue::{Queue, Submitting};
use super::recording::{CommandRecord, Node, Step};
use super::target::{Target, When};
use super::timed_event::TimedEvent;
use super::timer::DeviceTiming;
use crate::counters::LaunchQuery;
use crate::objects::Milestone;

/// A call that runs recordings, between its prologue and its epilogue.
pub struct Replay {
    timer: &'static DeviceTiming,
    queue: Arc<Queue>,
    at: Milestone,
    /// A list of ours, which begins with a barrier, cannot block the queue.
    may_copy: bool,
    runs: Vec<SubmittedReplay>,
    /// The probes that time no operation.
    others: Vec<TimestampProbe>,
    launch_queries: Vec<LaunchQuery>,
}

/// A list of ours that must run just before the recording.
pub struct LeadingCopyList {
    pub list: ze_command_list_handle_t,
    run: Arc<CopyRun>,
    contents: CopyListContents,
}

impl LeadingCopyList {
    /// Appends it to the immediate list `target`. It waits for what the call waits for, which may be
    /// the run before on another list.
    pub fn append_to(&self, target: &Target) {
        target.append_copy_list(self.list, &self.run, &target.waits);
    }

    /// Prepares the immediate list `target` for a call that has this among its lists.
    pub fn order_on(&self, target: &Target) {
        if target.order_commands().is_err() {
            self.run.give_up(true);
        }
    }
}

impl Replay {
    pub fn on_command_queue(timer: &'static DeviceTiming, submitting: &Submitting) -> Self {
        Self {
            timer,
            queue: submitting.queue.clone(),
            at: submitting.at.clone(),
            may_copy: !submitting.queue.engine.is_copy_only(),
            runs: Vec::new(),
            others: Vec::new(),
            launch_queries: Vec::new(),
        }
    }

    /// Gives `None` if `target` is being recorded itself.
    pub fn on_immediate_list(target: &Target) -> Option<Self> {
        let When::Now(submitting) = &target.when else {
            return None;
        };
        let replay = Self::on_command_queue(target.timer, submitting);
        Some(Self {
            may_copy: replay.may_copy && target.facts().allows_barrier,
            ..replay
        })
    }

    /// Adds a run, which is recorded as a whole under `region`. `tokens` are for its operations.
    pub fn add(
        &mut self,
        recording: &mut CommandRecord,
        region: RegionId,
        tokens: Vec<Option<CompletionToken>>,
    ) -> Option<LeadingCopyList> {
        let overwritten = recording.overwritten();
        let leading = self.copy_out_if_unread(&overwritten);
        if leading.as_ref().is_none_or(|it| !it.contents.resets_ours) {
            let ours = overwritten.events.iter().filter(|event| event.is_recorded);
            ours.for_each(|event| _ = event.reset_ours());
        }
        self.prepare_queries(recording);

        let (mut nodes, mut tokens) = (Vec::new(), tokens.into_iter());
        let (reader, open_waits) = (&self.timer.reader, &self.timer.open_waits);
        let mut saved = leading
            .iter()
            .flat_map(|LeadingCopyList { run, contents, .. }| {
                let places = CopyOut::places(contents.events.len(), &contents.nested);
                places.map(move |(index, _)| (run, index))
            });
        for (index, step) in recording.steps().iter().enumerate() {
            if let Some(Step::Node(ahead)) = recording.steps().get(index + LOOKAHEAD) {
                ahead.prefetch_events();
            }
            match step {
                Step::Node(node) if node.is_operation => {
                    let token = tokens.next().flatten();
                    nodes.push(self.launch(node, recording.in_order, token));
                }
                Step::Node(node) => self.others.extend(self.signal(node, recording.in_order)),
                Step::Copy(copy_out, events) => {
                    let run = copy_out.start(&self.at, saved.next());
                    TimedEvent::note_copy(events, &run);
                    // The copy-out behind a command between barriers is for that command.
                    if let Some(Launch {
                        watch: Some(watch), ..
                    }) = nodes.last_mut()
                        && let TimestampProbe::Between(barriers) = &mut watch.probe
                    {
                        barriers.copy.get_or_insert(run.clone());
                    }
                    self.others.push(TimestampProbe::Copy(run));
                }
                Step::Reset(event) => event.submit_reset(reader, &self.at),
                Step::Wait(event) => {
                    event.submit_wait(open_waits, None);
                    self.queue.note_wait(&self.at, event, &event.signaller());
                }
                Step::Keep(_) => {}
            }
        }
        drop(saved);
        if recording.waits_for_others() {
            self.at.progress.follows_others.store(true, Relaxed);
        }
        self.queue.count_submissions(nodes.len() as i64);
        self.runs.push(SubmittedReplay {
            graph: recording.graph,
            region,
            in_order: recording.in_order,
            nodes,
        });
        leading
    }

    fn copy_out_if_unread(&mut self, overwritten: &CopyListContents) -> Option<LeadingCopyList> {
        let (reader, at) = (&self.timer.reader, &self.at);
        let events = overwritten.events.iter().filter_map(|event| {
            event.update(reader, QueryReason::LastChance, |it| {
                it.overwritten_by(at).cloned()
            })
        });
        let nested = overwritten
            .nested
            .iter()
            .filter_map(|it| it.unread_run(reader));
        let unread: Vec<_> = events.chain(nested).collect();
        if unread.is_empty() || !self.may_copy {
            return None;
        }
        // What another queue may still be using must not be reset.
        let is_ordered = unread.iter().all(|earlier| earlier.is_on_queue_of(at));
        let mut contents = CopyListContents {
            events: overwritten.events.clone(),
            nested: if is_ordered {
                overwritten.nested.clone()
            } else {
                Vec::new()
            },
            resets_ours: is_ordered,
        };
        contents.events.retain(|event| !event.is_destroyed());
        if contents.events.is_empty() && contents.nested.is_empty() {
            return None;
        }
        log::debug!(
            "A run would overwrite {} unread timestamps, so a list of ours goes before it.",
            unread.len()
        );
        let lists = &self.queue.copy_lists;
        let (list, run) = lists
            .lock()
            .start((&self.queue.engine, at), reader, &contents)?;
        self.others.push(TimestampProbe::Copy(run.clone()));
        Some(LeadingCopyList {
            list,
            run,
            contents,
        })
    }

    fn prepare_queries(&mut self, recording: &CommandRecord) {
        let steps = self.timer.counters.map_or(&[][..], |_| recording.steps());
        let mut met = HashSet::new();
        for step in steps {
            if let Step::Node(Node {
                launch_query: Some(launch_query),
                ..
            }) = step
            {
                let may_ask = self.timer.reader.host_copies.ask(&self.at, || ()).is_some();
                launch_query.prepare_run(&mut met, may_ask);
                self.launch_queries.push(LaunchQuery::clone(launch_query));
            }
        }
    }

    fn launch(&mut self, node: &Node, in_order: bool, token: Option<CompletionToken>) -> Launch {
        let probe = self.signal(node, in_order);
        let command = node
            .command
            .filter(|_| self.timer.measurement.is_recording());
        Launch {
            disposition: Disposition::of(command, &probe, node.is_displaced),
            watch: probe
                .ok()
                .map(|probe| PendingCommand::new(self.at.clone(), probe)),
            token,
            counter_values: node
                .launch_query
                .as_ref()
                .map(|launch_query| launch_query.start()),
        }
    }

    /// Tells the node's events of its signal. Gives its probe, or why it has none.
    fn signal(&self, node: &Node, in_order: bool) -> Result<TimestampProbe, Loss> {
        let at = &self.at;
        let in_event = node.event.as_ref().and_then(|event| {
            let substitute = node.timing_events.substitute();
            let signal = SubmittedSignal {
                writes_times: node.writes_times && substitute.is_none(),
                is_counter_based: event.kind.counter_based,
                substitute,
            };
            event.submit_signal(&self.timer.reader, at, signal)
        });
        node.timing_events.probe(at, in_order, in_event)
    }

    /// Ends a call that the driver has taken.
    pub fn commit(self, submission: Submission) {
        let watches = self
            .others
            .into_iter()
            .map(|it| PendingCommand::new(self.at.clone(), it));
        let runs = self
            .runs
            .into_iter()
            .map(|run| Submitted::Run(run, submission));
        let all = runs.chain(watches.map(Submitted::Untimed));
        all.for_each(|submitted| self.queue.submit(submitted));
    }

    /// Ends a call that the driver has refused.
    pub fn cancel(self) {
        let nodes = self.runs.iter().flat_map(|run| &run.nodes);
        self.queue
            .count_submissions(-(nodes.clone().count() as i64));
        let probes = nodes.filter_map(|node| Some(&node.watch.as_ref()?.probe));
        probes
            .chain(&self.others)
            .rev()
            .for_each(TimestampProbe::cancel);
        self.launch_queries.iter().for_each(|it| it.cancel_run());
    }
}
