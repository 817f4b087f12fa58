<!-- A small arm with four joints, driven by torque. -->
<mujoco model="arm">
  <compiler angle="radian" autolimits="true"/>
  <option timestep="0.001"/>
  <default>
    <joint axis="0 1 0" damping="0.2" armature="0.01"/>
    <geom type="capsule" size="0.025" contype="0" conaffinity="0"/>
  </default>
  <worldbody>
    <body name="base">
      <joint name="yaw" axis="0 0 1" range="-1.5 1.5"/>
      <geom fromto="0 0 0  0 0 0.15"/>
      <body name="upper_arm" pos="0 0 0.15">
        <joint name="shoulder" range="-1.6 0"/>
        <geom fromto="0 0 0  0.3 0 0"/>
        <body name="forearm" pos="0.3 0 0">
          <joint name="elbow" range="0.2 2.4"/>
          <geom fromto="0 0 0  0.25 0 0"/>
          <body name="hand" pos="0.25 0 0">
            <joint name="wrist" range="-1.2 1.2"/>
            <geom fromto="0 0 0  0.1 0 0"/>
            <site name="hand" pos="0.1 0 0"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="yaw" ctrlrange="-10 10"/>
    <motor joint="shoulder" ctrlrange="-15 15"/>
    <motor joint="elbow" ctrlrange="-10 10"/>
    <motor joint="wrist" ctrlrange="-3 3"/>
  </actuator>
</mujoco>
