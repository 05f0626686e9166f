//! A subscriber that keeps all records, and checks the promises that hold in every program.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use zescore_client::*;
use zescore_tests::{Launch, Measured, Program};

/// What matters of a record, beyond its callback.
#[derive(Clone, Debug, Default)]
pub struct Seen {
    pub domain: Domain,
    pub phase: Phase,
    pub time: u64,
    pub thread: u32,
    pub cause: Cause,
    pub result: u32,
    pub call: String,
    /// Of the object, operation or thread; or the warning, or why work is lost.
    pub text: String,
    /// The handle or the id of the object, or the operation's id.
    pub id: u64,
    pub dispatch: u64,
    pub queue: u64,
    /// The command queue and the command list.
    pub handles: (usize, usize),
    pub lane: u32,
    pub span: Option<(u64, u64)>,
    /// The objects that it names, each with the domain of its creation.
    names: Vec<(Domain, u64)>,
}

pub fn thread_id() -> u32 {
    // SAFETY: the call has no arguments.
    unsafe { libc::gettid() as u32 }
}

impl Seen {
    fn of(record: Record) -> Self {
        let head = record.head();
        let mut seen = Self {
            domain: head.domain,
            phase: head.phase,
            time: head.time,
            thread: thread_id(),
            ..Self::default()
        };
        if let Some(call) = record.call() {
            (seen.cause, seen.result, seen.call) = (call.cause, call.result, call.name.to_string());
        }
        let site = |context: Context, device: Device| {
            let context = (Domain::CONTEXT_CREATED, context.0 as u64);
            vec![context, (Domain::DEVICE_CREATED, device.0 as u64)]
        };
        match record {
            Record::Device(it) => (seen.id, seen.text) = (it.device.0 as u64, it.name.to_string()),
            Record::Context(it) => seen.id = it.context.0 as u64,
            Record::Queue(it) => {
                (seen.id, seen.text) = (it.queue_id, format!("{:?}", it.kind));
                seen.handles = (it.command_queue.0, it.command_list.0);
                seen.names = site(it.context, it.device);
            }
            Record::Module(it) => {
                (seen.id, seen.names) = (it.module.0 as u64, site(it.context, it.device));
            }
            Record::Kernel(it) => {
                (seen.id, seen.text) = (it.kernel.0 as u64, it.name.to_string());
                seen.names.push((Domain::MODULE_LOADED, it.module.0 as u64));
            }
            Record::Append(it) => {
                seen.handles.1 = it.command_list.0;
                seen.note(it.operation);
            }
            Record::Dispatch(it) => {
                (seen.dispatch, seen.queue) = (it.dispatch_id, it.queue_id);
                seen.handles = (it.command_queue.0, it.command_list.0);
                seen.names.push((Domain::QUEUE_CREATED, it.queue_id));
                seen.note(it.operation);
            }
            Record::Completion(it) => {
                (seen.dispatch, seen.queue, seen.lane) = (it.dispatch_id, it.queue_id, it.lane);
                seen.handles = (it.command_queue.0, it.command_list.0);
                seen.id = it.operation.id;
                seen.span = (it.outcome == Outcome::TIMED).then_some((it.start, it.end));
                seen.text = seen
                    .span
                    .map_or(it.reason, |_| it.operation.name)
                    .to_string();
            }
            Record::Wait(it) => seen.text = format!("{:?}", it.kind),
            Record::Thread(it) => (seen.id, seen.text) = (it.thread_id.into(), it.name.to_string()),
            Record::Warning(it) => seen.text = it.message.to_string(),
            _ => {}
        }
        seen
    }

    fn note(&mut self, operation: &Operation) {
        (self.id, self.text) = (operation.id, operation.name.to_string());
        if operation.kind == OperationKind::KERNEL {
            (self.names).push((Domain::KERNEL_CREATED, operation.kernel.0 as u64));
        }
    }
}

/// In the order of the callbacks.
#[derive(Default)]
pub struct Records(pub Vec<Seen>);

impl Records {
    /// Those of a domain, without the `ENTER`s.
    pub fn of(&self, domain: Domain) -> Vec<&Seen> {
        let is_chosen = |seen: &&Seen| seen.domain == domain && seen.phase != Phase::ENTER;
        self.0.iter().filter(is_chosen).collect()
    }

    pub fn texts(&self, domain: Domain) -> Vec<&str> {
        self.of(domain).iter().map(|seen| &*seen.text).collect()
    }

    fn assert_nested(&self) {
        let mut open: HashMap<u32, Vec<&Seen>> = HashMap::new();
        for seen in &self.0 {
            let stack = open.entry(seen.thread).or_default();
            if seen.phase == Phase::ENTER {
                stack.push(seen);
            } else if seen.phase == Phase::EXIT {
                let siblings = stack.iter().rev().take_while(|it| it.dispatch != 0).count();
                let enter = stack.remove(stack.len() - siblings.max(1));
                assert_eq!(enter.dispatch, seen.dispatch);
                assert_eq!((enter.domain, &enter.call), (seen.domain, &seen.call));
                assert!(enter.time <= seen.time);
            }
        }
        assert!(open.values().all(Vec::is_empty), "{open:?}");
    }

    /// Each object is created once before it is named, and destroyed once.
    fn assert_objects_live(&self) {
        let mut living = HashSet::new();
        for seen in self.0.iter().filter(|seen| seen.result == 0) {
            let is_object = seen.domain <= Domain::KERNEL_DESTROYED;
            // Before the driver has accepted a default context, nobody can know of it.
            if !(is_object && seen.phase == Phase::ENTER) {
                let unknown = seen.names.iter().find(|name| !living.contains(*name));
                assert_eq!(unknown, None, "{seen:?}");
            }
            if is_object && seen.phase == Phase::EXIT {
                let is_new = match seen.domain.0 % 2 {
                    1 => living.insert((seen.domain, seen.id)),
                    _ => living.remove(&(Domain(seen.domain.0 - 1), seen.id)),
                };
                assert!(is_new, "{seen:?}");
            }
        }
        assert!(living.is_empty(), "{living:?}");
    }

    /// Each dispatch that succeeds is completed once, later, and in the order of its lane.
    fn assert_work_completes(&self) {
        let (mut begun, mut pending, mut ends) = (HashMap::new(), HashMap::new(), HashMap::new());
        for seen in &self.0 {
            match (seen.domain, seen.phase, seen.result) {
                (Domain::OPERATION_DISPATCHED, Phase::ENTER, _) => {
                    assert!(begun.insert(seen.dispatch, seen.time).is_none());
                }
                (Domain::OPERATION_DISPATCHED, _, 0) => _ = pending.insert(seen.dispatch, seen),
                (Domain::OPERATION_COMPLETED, ..) => {
                    let dispatch = pending.remove(&seen.dispatch).expect("it was dispatched");
                    let place = |it: &Seen| (it.id, it.queue, it.handles);
                    assert_eq!(place(dispatch), place(seen));
                    if let Some((start, end)) = seen.span {
                        let before = ends.insert((seen.queue, seen.lane), end).unwrap_or(0);
                        let times = [before.max(begun[&seen.dispatch]), start, end, seen.time];
                        assert!(times.is_sorted(), "{seen:?}");
                    }
                }
                _ => {}
            }
        }
        assert!(pending.is_empty(), "{pending:?}");
    }
}

#[derive(Clone)]
pub struct Witness(pub Arc<Mutex<Records>>);

/// Is dropped at the release.
struct Verdict(Witness, fn(&Records));

impl Drop for Verdict {
    fn drop(&mut self) {
        let records = self.0.0.lock().unwrap();
        records.assert_nested();
        records.assert_objects_live();
        records.assert_work_completes();
        self.1(&records);
        println!("{CHECKED}");
    }
}

const CHECKED: &str = "the records are checked";

impl Witness {
    /// Subscribes to everything until the exit, and then has `check` look at it.
    pub fn until_exit(check: fn(&Records)) -> Self {
        let witness = Self(Arc::default());
        let verdict = Verdict(witness.clone(), check);
        let subscription = subscribe(move |record, slot| {
            let Verdict(witness, _) = &verdict;
            let seen = Seen::of(record);
            let mark = u64::from(seen.domain.0) + 1;
            let expected = if seen.phase == Phase::EXIT { mark } else { 0 };
            assert_eq!(std::mem::replace(slot, mark), expected);
            witness.0.lock().unwrap().0.push(seen);
        });
        let subscription = subscription.unwrap();
        subscription.enable(Domain::ALL).unwrap();
        subscription.detach();
        witness
    }

    pub fn count(&self, domain: Domain) -> usize {
        self.0.lock().unwrap().of(domain).len()
    }
}

/// Runs a program that has a witness. A failed check is a panic on standard error.
#[track_caller]
pub fn run_witnessed(program: &Program) -> zescore_tests::Outcome {
    let outcome = program.run(Launch::Launcher);
    outcome.assert_success();
    assert!(outcome.stdout.contains(CHECKED), "{}", outcome.stderr);
    outcome
}

/// The same, and its results have to be valid.
#[track_caller]
pub fn assert_witnessed(program: &Program) -> Measured {
    run_witnessed(program).results()
}
