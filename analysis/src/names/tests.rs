use proptest::prelude::*;

use super::shorten;

#[track_caller]
fn assert_short(pairs: &[(&str, &str)]) {
    let (names, expected): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
    assert_eq!(shorten(&names), expected);
}

#[test]
fn a_lambda_is_named_after_the_function_that_it_is_written_in() {
    let wrapped = |lambda: &str| {
        format!(
            "void app::each<{lambda}>(sycl::_V1::queue&, {lambda})::{{lambda(sycl::_V1::id<1>)#1}}"
        )
    };
    assert_short(&[
        (&wrapped("gas(Field<double>&)::{lambda(int)#1}"), "gas"),
        (&wrapped("halo(int)::{lambda(int)#1}"), "halo#1"),
        (&wrapped("halo(int)::{lambda(int, int)#2}"), "halo#2"),
        (
            "Kokkos::Impl::FunctorWrapperRangePolicyParallelFor<Mesh::relax() const::{lambda(int)#1}, Kokkos::RangePolicy<Kokkos::SYCL> >",
            "Mesh::relax",
        ),
        (
            "main::{lambda(sycl::_V1::handler&)#3}::operator()(sycl::_V1::handler&) const::{lambda(sycl::_V1::id<1>)#1}",
            "main",
        ),
        (
            "void at::native::vectorized_elementwise_kernel<4, at::native::(anonymous namespace)::clamp(at::TensorIterator&)::{lambda()#1}::operator()() const::{lambda(float)#1}, std::array<char*, (unsigned long)2> >(int)",
            "clamp",
        ),
    ]);
}

/// The demangler writes the parameter of a generic lambda as `auto:1`, which is no routine and line.
#[test]
fn a_reduction_is_named_after_the_function_with_its_generic_lambda() {
    let reduction = |function: &str| {
        let lambda = format!("{function}::{{lambda(sycl::_V1::id<1>, auto:1&)#1}}");
        let wrapped = format!(
            "void sycl::_V1::detail::reduction_parallel_for<1, {lambda}>({lambda})::{{lambda(auto:1, auto:2&)#1}}"
        );
        format!(
            "void sycl::_V1::detail::NDRangeReduction<(sycl::_V1::detail::reduction::strategy)3>::run<1, {wrapped}>({wrapped}&)::{{lambda(sycl::_V1::nd_item<1>)#1}}"
        )
    };
    assert_short(&[
        (&reduction("calc_dt(double&)"), "calc_dt"),
        (&reduction("Field::sum() const"), "Field::sum"),
        ("norm(int)::{lambda(auto:1&)#1}", "norm"),
        (
            "void sycl::_V1::detail::reduction_parallel_for<sycl::_V1::detail::auto_name, 1, Summer>(Summer)::{lambda(auto:1, auto:2&)#1}",
            "Summer",
        ),
        (
            "void sycl::_V1::detail::first<both()::{lambda()#1}>(int)::{lambda()#1}",
            "both<first>",
        ),
        (
            "unsigned long sycl::_V1::detail::second<both()::{lambda()#1}>(int)::{lambda()#1}",
            "both<second>",
        ),
    ]);
}

#[test]
fn a_functor_is_taken_out_of_the_wrappers_of_frameworks() {
    assert_short(&[
        (
            "at::native::xpu::ElementwiseKernel<4, at::native::xpu::BinaryFunctor<float, at::native::xpu::AddFunctor<float> >, Offsets<2> >",
            "AddFunctor",
        ),
        (
            "void at::native::kernel<4, at::native::FillFunctor<c10::Half> >(int)",
            "FillFunctor",
        ),
        (
            "void Kokkos::Impl::cuda_parallel_launch<Kokkos::Impl::ParallelFor<lj::Force<true>, Kokkos::RangePolicy<Tag> > >(int)",
            "lj::Force",
        ),
        (
            "Kokkos::Impl::ParallelFor<Kokkos::Impl::ViewFill<Kokkos::View<Atom*> >, Kokkos::RangePolicy<> >",
            "ViewFill",
        ),
        (
            "sycl::_V1::detail::RoundedRangeKernel<sycl::_V1::item<1, true>, 1, stencil>",
            "stencil",
        ),
        (
            "void cutlass::Kernel2<cutlass_80_sgemm_nn>(Params)",
            "cutlass_80_sgemm_nn",
        ),
        (
            "void at::native::reduce_kernel<512, 1, at::native::ReduceOp<float, at::native::MeanOps<float>, int> >(int)",
            "MeanOps",
        ),
        (
            "Vec::operator+=(Vec const&)::{lambda(sycl::_V1::id<1>)#1}",
            "Vec::operator+=",
        ),
        (
            "dpnp::tensor::kernels::custom_reduction_wrapper<dpnp::tensor::kernels::reduction_krn<float, std::plus<float>, dpnp::tensor::Indexer> >",
            "reduction_krn",
        ),
        (
            "oneapi::mkl::vm::detail::v11<float, 4, oneapi::mkl::vm::detail::functor::sin_s_ha>",
            "sin_s_ha",
        ),
        (
            "sycl::_V1::detail::reduction::InitMemKrn<sycl::_V1::detail::reduction::MainKrn<Norm, (sycl::_V1::detail::reduction::strategy)4> >",
            "Norm",
        ),
        ("void app::smooth<double>(double*, int):6", "app::smooth:6"),
        ("solve(sycl::_V1::queue&)::Smooth", "solve::Smooth"),
        (
            "std::enable_if<true, void>::type blas::gemv<Layout>(float const*)",
            "blas::gemv",
        ),
    ]);
}

#[test]
fn kernels_with_one_stem_keep_what_tells_them_apart() {
    assert_short(&[
        ("void axpy<float, 128>(float*)", "axpy<float, 128>"),
        ("void axpy<float, 256>(float*)", "axpy<float, 256>"),
        ("void axpy<double, 128>(double*)", "axpy<double>"),
        ("Stencil", "Stencil"),
        (
            "sycl::_V1::detail::__pf_kernel_wrapper<Stencil>",
            "Stencil<__pf_kernel_wrapper>",
        ),
        ("scale(a::Field)", "scale"),
        ("scale(b::Field)", "scale [2]"),
    ]);
}

#[test]
fn text_that_is_no_name_in_cpp_stays() {
    let names = [
        "halo (x)",
        "a + b",
        "smooth:13",
        "flux[rho]",
        "Kokkos::Sort::Count",
        "Kokkos::View::initialization [a] via memset",
        "a<b",
        "",
        "é",
    ];
    assert_eq!(shorten(&names), names);
}

proptest! {
    #![proptest_config(zescore_seeded::config(512))]

    #[test]
    fn any_names_get_distinct_ones(names in prop::collection::btree_set("(a|é|sycl::|::|<|>|\\(|\\)|, | |\\{lambda\\(\\)#1\\}| \\[2\\]){0,8}", 0..12)) {
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let short: std::collections::BTreeSet<_> = shorten(&names).into_iter().collect();
        prop_assert_eq!(short.len(), names.len());
    }
}
