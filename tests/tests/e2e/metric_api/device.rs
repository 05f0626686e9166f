//! The soft device refuses what Intel's driver refuses, or the other tests would prove little.

use std::ptr::null_mut;

use level_zero_sys::*;
use zescore_tests::program;
use zescore_tests::ze::Gpu;

use super::zet;

/// Gives the result of opening one. It is never closed.
pub fn open_streamer(gpu: Gpu, group: zet_metric_group_handle_t) -> ze_result_t {
    let mut desc = zet_metric_streamer_desc_t {
        stype: ZET_STRUCTURE_TYPE_METRIC_STREAMER_DESC,
        samplingPeriod: 100_000,
        ..Default::default()
    };
    let (none, mut streamer) = Default::default();
    zet!(MetricStreamerOpen(
        gpu.context,
        gpu.device,
        group,
        &mut desc,
        none,
        &mut streamer
    ))
}

/// `ComputeBasic`, for a streamer and for queries.
pub fn first_groups(gpu: Gpu) -> [zet_metric_group_handle_t; 2] {
    let mut groups = [zet_metric_group_handle_t::NULL; 2];
    assert_eq!(
        zet!(MetricGroupGet(gpu.device, &mut 2, groups.as_mut_ptr())),
        0
    );
    groups
}

#[test]
fn queries_and_streamers_need_the_right_group_and_exclude_each_other() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let Gpu {
            context, device, ..
        } = gpu;
        let before = zet!(MetricGroupGet(device, &mut 0, null_mut()));
        assert_eq!(before, ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE);
        assert_eq!(zet!(DeviceEnableMetricsExp(device)), 0);

        let [mut by_time, by_event] = first_groups(gpu);
        let desc = zet_metric_query_pool_desc_t {
            stype: ZET_STRUCTURE_TYPE_METRIC_QUERY_POOL_DESC,
            count: 1,
            ..Default::default()
        };
        let mut pool = zet_metric_query_pool_handle_t::NULL;
        let create = |group, pool| zet!(MetricQueryPoolCreate(context, device, group, &desc, pool));
        assert_eq!(open_streamer(gpu, by_time), ZE_RESULT_NOT_READY);
        assert_eq!(
            open_streamer(gpu, by_event),
            ZE_RESULT_ERROR_INVALID_ARGUMENT
        );
        assert_eq!(
            create(by_time, &raw mut pool),
            ZE_RESULT_ERROR_INVALID_ARGUMENT
        );

        assert_eq!(
            zet!(ContextActivateMetricGroups(
                context,
                device,
                1,
                &mut by_time
            )),
            0
        );
        assert_eq!(create(by_event, &raw mut pool), 0);
        assert_eq!(open_streamer(gpu, by_time), ZE_RESULT_ERROR_NOT_AVAILABLE);
        assert_eq!(zet!(MetricQueryPoolDestroy(pool)), 0);
        assert_eq!(open_streamer(gpu, by_time), 0);
        assert_eq!(
            open_streamer(gpu, by_time),
            ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE
        );
        assert_eq!(
            create(by_event, &raw mut pool),
            ZE_RESULT_ERROR_NOT_AVAILABLE
        );
    });
    program.bare();
}
