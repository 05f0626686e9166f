//! The findings that need no trace.

use super::wording::{Wording, largest};
use crate::findings::model::{Advice, Topic};
use crate::summary::MpiWait;
use crate::units::{bytes, quantity, seconds};
use crate::words::{counted, listed};

/// A rank whose device work is less than this times the mean may be the longest by chance.
const LEAST_IMBALANCE: f64 = 1.25;

fn advice(wording: &Wording, kind: Topic, time: f64, title: String, text: String) -> Advice {
    Advice {
        kind,
        share: wording.share(time),
        title,
        text,
        at_seconds: None,
    }
}

fn ranks(ranks: &[u32]) -> String {
    let noun = if ranks.len() == 1 { "rank" } else { "ranks" };
    format!("{noun} {}", listed(ranks.iter().copied(), ranks.len()))
}

/// Names the ranks that the others wait for. Without MPI's calls, only the device work can tell.
pub fn imbalance(wording: &Wording) -> Option<Advice> {
    let summary = wording.summary;
    let rows = wording.findings.imbalance.iter();
    let uneven: Vec<_> = rows
        .filter(|it| it.max_seconds >= LEAST_IMBALANCE * it.mean_seconds)
        .collect();
    let worst = largest(&uneven, |row| row.max_seconds - row.mean_seconds);
    let Some(MpiWait {
        ranks: awaited,
        call,
        seconds: waited,
        own_seconds,
    }) = &summary.mpi_wait
    else {
        let worst = worst.filter(|_| !summary.calls.iter().any(|it| it.is_mpi))?;
        let (of, excess) = (worst.of, worst.max_seconds - worst.mean_seconds);
        let times = quantity(worst.max_seconds / worst.mean_seconds);
        let title = format!(
            "Imbalance: the {of} of rank {} take {times} times the mean",
            worst.max_rank
        );
        let text = format!(
            "They take {}, against a mean of {} over {} ranks. An even share would save {}.",
            seconds(worst.max_seconds),
            seconds(worst.mean_seconds),
            worst.ranks,
            wording.of_the_run(excess),
        );
        return Some(advice(wording, Topic::Imbalance, excess, title, text));
    };
    let cause = worst.filter(|it| awaited.contains(&it.max_rank)).map(|it| {
        let [own, mean] = [it.max_seconds, it.mean_seconds].map(seconds);
        format!(
            " The {} of rank {} take {own}, against a mean of {mean}.",
            it.of, it.max_rank
        )
    });
    let (call, excess) = (wording.name(call), waited - own_seconds);
    let title = format!(
        "Imbalance: the other ranks wait for {} in {call}",
        ranks(awaited)
    );
    let text = format!(
        "On average they are there longer by {}.{}",
        wording.of_the_run(excess),
        cause.unwrap_or_default()
    );
    Some(advice(wording, Topic::Imbalance, excess, title, text))
}

pub fn jit(wording: &Wording) -> Option<Advice> {
    let time = wording.summary.time.as_ref()?.host_time.jit_seconds;
    let title = format!("JIT compilation took {}", wording.of_the_run(time));
    let text = "Ahead-of-time compilation avoids that: name the device when you build, as with SYCL's -fsycl-targets.";
    Some(advice(wording, Topic::Jit, time, title, text.to_owned()))
}

pub fn spills(wording: &Wording) -> Option<Advice> {
    let kernels = wording.summary.kernels.iter();
    let spilling: Vec<_> = kernels.filter(|it| it.spill_bytes > Some(0)).collect();
    let (longest, devices) = (
        spilling.first()?,
        wording.summary.time.as_ref()?.devices.max(1),
    );
    let time = spilling.iter().map(|it| it.times.seconds).sum::<f64>() / devices as f64;
    let each = if devices > 1 {
        " on the average device"
    } else {
        ""
    };
    let title = format!(
        "Kernels that spill registers ran for {}{each}",
        wording.of_the_run(time)
    );
    let text = format!(
        "`{}`{} spills {} for each hardware thread. Give it the large register file or a smaller \
         sub-group size, or split it.",
        wording.name(&longest.name),
        if spilling.len() > 1 {
            format!(", the longest of {},", spilling.len())
        } else {
            String::new()
        },
        bytes(longest.spill_bytes?.into()),
    );
    Some(advice(wording, Topic::Spills, time, title, text))
}

pub fn shared_device(wording: &Wording) -> Option<Advice> {
    let (shared, others) = wording.summary.shared_devices.split_first()?;
    let empty = counted(
        shared.empty_devices as u64,
        "other device there stands",
        "other devices there stand",
    );
    let title = format!(
        "R{} share {}, while {empty} empty",
        &ranks(&shared.ranks)[1..],
        shared.device
    );
    let likewise = match others.len() as u64 {
        0 => String::new(),
        count => format!(
            " {} shared too.",
            counted(count, "more device is", "more devices are")
        ),
    };
    let text = format!(
        "That holds for {}.{likewise} Bind each rank to a device of its own.",
        wording.of_the_run(shared.seconds)
    );
    Some(advice(
        wording,
        Topic::SharedDevice,
        shared.seconds,
        title,
        text,
    ))
}
