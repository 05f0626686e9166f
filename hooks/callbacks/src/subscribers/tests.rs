use loom::cell::UnsafeCell;
use loom::thread;

use super::*;

/// Callbacks read the cell and the release writes it, so loom reports any overlap of the two.
#[derive(Clone, Default)]
struct MockClient(Arc<UnsafeCell<u32>>);

// SAFETY: loom checks every access.
unsafe impl Send for MockClient {}
// SAFETY: loom checks every access.
unsafe impl Sync for MockClient {}

impl MockClient {
    fn releases(&self) -> u32 {
        // SAFETY: loom checks every access.
        self.0.with(|releases| unsafe { *releases })
    }
}

impl Client for MockClient {
    fn release(&self) {
        // SAFETY: loom checks every access.
        self.0.with_mut(|releases| unsafe { *releases += 1 });
    }
}

type All = Arc<Subscribers<MockClient>>;

fn with_one_subscriber(test: fn(&All, u64, &MockClient)) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(move || {
        let (all, client) = (Arc::new(Subscribers::new(|_| ())), MockClient::default());
        let id = all.add(client.clone());
        all.change_domains(id, |_| 1);
        test(&all, id, &client);
    });
}

/// Delivers a record on another thread, with `inside` as the rest of each callback.
fn deliver(all: &All, inside: impl Fn(&All) + Send + 'static) -> thread::JoinHandle<()> {
    let all = all.clone();
    thread::spawn(move || {
        for subscriber in all
            .snapshot()
            .iter()
            .filter(|subscriber| subscriber.wants(1))
        {
            subscriber.call_back(|client| {
                inside(&all);
                assert_eq!(client.releases(), 0);
            });
        }
    })
}

#[test]
fn no_callback_runs_after_an_unsubscription_has_returned() {
    with_one_subscriber(|all, id, client| {
        let threads = [deliver(all, |_| ()), deliver(all, |_| ())];
        let subscriber = all.remove(id).unwrap();
        subscriber.close();
        subscriber.await_release();
        assert_eq!(client.releases(), 1);
        threads.into_iter().for_each(|other| other.join().unwrap());
        assert_eq!(client.releases(), 1);
    });
}

#[test]
fn two_callbacks_that_unsubscribe_at_once_release_once() {
    with_one_subscriber(|all, id, client| {
        let leave = move |all: &All| all.remove(id).iter().for_each(|own| own.close());
        for other in [deliver(all, leave), deliver(all, leave)] {
            other.join().unwrap();
        }
        assert_eq!(client.releases(), 1);
    });
}

#[test]
fn a_callback_may_subscribe_and_enable_while_it_is_being_unsubscribed() {
    with_one_subscriber(|all, id, client| {
        let other = deliver(all, move |all| {
            assert!(all.change_domains(all.add(MockClient::default()), |_| 2));
            all.change_domains(id, |domains| domains | 4);
        });
        let subscriber = all.remove(id).unwrap();
        subscriber.close();
        subscriber.await_release();
        other.join().unwrap();
        assert_eq!(client.releases(), 1);
        assert!(
            all.snapshot()
                .iter()
                .all(|late| late.id > id && late.wants(2))
        );
    });
}

#[test]
fn the_published_domains_are_those_that_are_wanted_in_the_end() {
    loom::model(|| {
        let published = Arc::new(AtomicU32::new(0));
        let sink = published.clone();
        let all = Arc::new(Subscribers::new(move |mask| sink.store(mask, Relaxed)));
        let (shared, leaving) = (all.clone(), all.add(MockClient::default()));
        let other = thread::spawn(move || {
            shared.change_domains(leaving, |_| 1);
            shared.remove(leaving);
        });
        all.change_domains(all.add(MockClient::default()), |_| 2);
        other.join().unwrap();
        assert_eq!(published.load(Relaxed), 2);
    });
}
