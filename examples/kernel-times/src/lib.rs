//! A tool that sums up the time of each kernel, and prints that when the program exits.
//!
//! ```sh
//! LD_PRELOAD="libzescore.so libkernel_times.so" ./app
//! ```

use std::collections::BTreeMap;
use std::sync::Mutex;

use zescore_client::{Domain, OperationKind, Outcome, Record, Status};

/// The launches and nanoseconds of each kernel, by its name.
#[derive(Default)]
struct Totals(Mutex<BTreeMap<String, (u64, u64)>>);

impl Totals {
    fn add(&self, record: Record) {
        if let Record::Completion(done) = record
            && (done.operation.kind, done.outcome) == (OperationKind::KERNEL, Outcome::TIMED)
        {
            let mut totals = self.0.lock().unwrap();
            let (launches, time) = totals.entry(done.operation.name.to_string()).or_default();
            *launches += 1;
            *time += done.end - done.start;
        }
    }
}

impl Drop for Totals {
    fn drop(&mut self) {
        for (name, (launches, time)) in self.0.get_mut().unwrap() {
            eprintln!("kernel-times: {launches} launches, {time} ns: {name:?}");
        }
    }
}

fn subscribe() -> Result<(), Status> {
    // If a measurement has begun already, it goes on beside us.
    _ = zescore_client::forgo_experiment();
    let totals = Totals::default();
    let subscription = zescore_client::subscribe(move |record, _| totals.add(record))?;
    subscription.enable(Domain::OPERATION_COMPLETED)?;
    subscription.detach();
    Ok(())
}

fn start() {
    if let Err(status) = subscribe() {
        eprintln!("kernel-times: {status}");
    }
}

zescore_client::on_load!(start);
