use std::sync::mpsc;

use tempfile::tempdir;

use super::*;

const NEVER: Duration = Duration::MAX;

/// Runs `work(0)` to `work(N - 1)` side by side, and fails if they do not end.
pub fn race<const N: usize, T: Send + 'static>(
    work: impl Fn(u32) -> T + Clone + Send + 'static,
) -> [T; N] {
    let start = |index: usize| {
        let (work, (sender, receiver)) = (work.clone(), mpsc::channel());
        std::thread::spawn(move || _ = sender.send(work(index as u32)));
        receiver
    };
    let results = std::array::from_fn(start);
    results.map(|it| it.recv_timeout(Duration::from_secs(120)).unwrap())
}

pub fn dead_owner() -> Owner {
    let mut child = std::process::Command::new("true").spawn().unwrap();
    child.wait().unwrap();
    Owner::on_this_host(child.id())
}

/// Lets `N` threads wait for the lock at `path`, and gives how many of them have broken it.
fn breakers<const N: usize>(path: &Path, owner: Option<Owner>, timeout: Duration) -> usize {
    let path = path.to_owned();
    let wait = move |_| wait_or_break(&path, owner, timeout, |it| fs::remove_file(it)).unwrap();
    race::<N, _>(wait).into_iter().filter(|&it| it).count()
}

#[test]
fn one_of_many_wins_a_claim_and_is_named_in_it() {
    for _ in 0..50 {
        let folder = tempdir().unwrap();
        let path = folder.path().join("claim");
        let won: [_; 4] = race(move |index| claim(&path, &index.to_string()).unwrap());
        let winner = fs::read_to_string(folder.path().join("claim")).unwrap();
        assert_eq!(won, ["0", "1", "2", "3"].map(|it| it == winner));
    }
}

#[test]
fn a_failure_is_not_taken_for_a_lost_race() {
    let folder = tempdir().unwrap();
    let path = &folder.path().join("missing/lock");
    assert!(claim(path, "").is_err() && claim_or_share(path, "").is_err());
    assert!(Lock::file(path).is_err() && Lock::folder(path).is_err());
}

#[test]
fn a_claim_is_shared_with_its_owner_even_while_it_is_written() {
    let folder = tempdir().unwrap();
    let path = &folder.path().join("claim");
    let shares = || ["12;", "1;", "2;"].map(|owner| claim_or_share(path, owner).unwrap());
    assert_eq!(shares(), [true, false, false]);
    fs::write(path, "1").unwrap();
    assert_eq!(shares(), [true, true, false]);
}

#[test]
fn the_first_proposal_stands() {
    let folder = tempdir().unwrap();
    let path = &folder.path().join("decision");
    assert_eq!(decision(path), None);
    propose(path, "yes");
    propose(path, "no");
    assert_eq!(decision(path).unwrap(), "yes");
}

#[test]
fn a_lock_is_released_by_its_creator_and_not_by_a_forked_child() {
    for acquire in [Lock::file, Lock::folder] {
        let folder = tempdir().unwrap();
        let path = &folder.path().join("lock");
        let lock = acquire(path).unwrap().unwrap();
        if lock.is_folder {
            fs::write(path.join("content"), "").unwrap();
        }
        let mut inherited = Lock::new(path, lock.is_folder);
        inherited.pid += 1;
        drop(inherited);
        assert!(acquire(path).unwrap().is_none());
        drop(lock);
        assert!(!path.exists());
    }
}

#[test]
fn one_of_many_takes_over_after_a_kill_or_an_exec() {
    let folder = tempdir().unwrap();
    for (number, owner) in [dead_owner(), Owner::me(), dead_owner()].iter().enumerate() {
        let series = folder.path().to_owned();
        let locks: [_; 4] = race(move |_| Lock::first_free(|n| series.join(n.to_string())));
        let locks: Vec<_> = locks.into_iter().filter_map(Result::unwrap).collect();
        let [won] = locks.try_into().unwrap();
        assert!(won.path.ends_with(number.to_string()));
        fs::write(&won.path, format!("{owner} 0\n")).unwrap();
        std::mem::forget(won);
    }
}

#[test]
fn nobody_takes_over_from_another_host_or_from_an_unfinished_signature() {
    let folder = tempdir().unwrap();
    let path = |number: u32| folder.path().join(number.to_string());
    for text in ["00000000.1 0\n".to_owned(), format!("{} 0", dead_owner())] {
        fs::write(path(0), text).unwrap();
        assert!(Lock::first_free(path).unwrap().is_none());
    }
}

#[test]
fn one_of_those_that_wait_breaks_a_stale_lock() {
    let folder = tempdir().unwrap();
    let path = &folder.path().join("lock");
    let short = Duration::from_millis(50);
    claim(path, "").unwrap();
    assert_eq!(breakers::<4>(path, Some(dead_owner()), NEVER), 1);

    claim(path, "").unwrap();
    let began = Instant::now();
    assert_eq!(breakers::<4>(path, None, short), 1);
    assert!(began.elapsed() > short);

    symlink("nowhere", path).unwrap();
    assert_eq!(breakers::<4>(path, None, short), 1);
}

#[test]
fn a_live_lock_is_waited_for() {
    let folder = tempdir().unwrap();
    let path = &folder.path().join("lock");
    let lock = Lock::file(path).unwrap();
    std::thread::spawn(move || {
        std::thread::sleep(Duration::from_millis(50));
        drop(lock);
    });
    assert_eq!(breakers::<2>(path, Some(Owner::me()), NEVER), 0);
    assert!(!path.exists());
}
