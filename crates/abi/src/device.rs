//! The layouts and numbers of Tenon's device functions.

/// How a staged call's function uses an argument. Given to `TenonStreamCallStaged` as `uint8_t`.
#[repr(C)]
pub enum TenonAccess {
    /// The argument is passed as it is, and is neither checked nor staged.
    kTenonAccessAsIs = 0,
    /// It is copied to the device, and not back.
    kTenonAccessRead = 1,
    /// The function writes every element, so it is only copied back.
    kTenonAccessWrite = 2,
    /// It is copied both ways.
    kTenonAccessReadWrite = 3,
}

/// The kinds of `TenonLaunchAttribute`. Only CUDA has them.
#[repr(C)]
pub enum TenonLaunchAttributeKind {
    /// `value` is the size of a cluster, in blocks along each axis.
    kTenonLaunchCluster = 1,
    /// If `value[0]` is not 0, all blocks are resident at once and may wait for each other.
    kTenonLaunchCooperative = 2,
    /// If `value[0]` is not 0, the kernel may start before the one ahead on its stream has ended,
    /// and waits for that one's results itself.
    kTenonLaunchProgrammaticSerialization = 3,
}

/// One option of a launch.
#[repr(C)]
pub struct TenonLaunchAttribute {
    /// A `TenonLaunchAttributeKind`. An unknown one is a `ValueError`.
    pub kind: i32,
    /// What `kind` says.
    pub value: [u32; 3],
}

/// The shape of a launch. An unused axis is 1.
#[repr(C)]
pub struct TenonLaunchConfig {
    /// In blocks. With a 0 in it nothing is launched.
    pub grid: [u32; 3],
    /// In threads.
    pub block: [u32; 3],
    /// Dynamic shared memory for each block, up to the device's opt-in limit.
    pub shared_bytes: u32,
    /// The length of `attributes`.
    pub num_attributes: i32,
    /// May be NULL if there are none.
    pub attributes: *const TenonLaunchAttribute,
}

const _: () =
    assert!(size_of::<TenonLaunchAttribute>() == 16 && size_of::<TenonLaunchConfig>() == 40);
